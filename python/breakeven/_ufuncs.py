"""NumPy's functions on elements, with their options and methods."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core, _fallback
from ._core import FUNCTIONS, Array, Lacking, operand
from ._fallback import NATIVE, WRONG

#: The reduction and the scan that some functions amount to.
_ALONG = {
    "add": (np.sum, "cumsum"),
    "multiply": (np.prod, "cumprod"),
    "minimum": (np.min, "cummin"),
    "maximum": (np.max, "cummax"),
    "logical_and": (np.all, None),
    "logical_or": (np.any, None),
}


class ufunc(_core.Plain):
    """One of NumPy's functions on elements. It takes `out`, `where` and `dtype`."""

    def __init__(self, original: np.ufunc, function: Callable[..., Any]) -> None:
        self._function, self._original, name = function, original, original.__name__
        self.__name__, self.__doc__, self.nin = name, self._original.__doc__, self._original.nin
        kind = inspect.Parameter
        names = ["x"] if self.nin == 1 else ["x1", "x2"]
        operands = [kind(name, kind.POSITIONAL_ONLY) for name in names]
        self.__signature__ = inspect.Signature([*operands, kind("options", kind.VAR_KEYWORD)])
        NATIVE[self._original] = self

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.__name__,)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_original"), name)

    def _call(self, *args: Any, **options: Any) -> Any:
        try:
            if not options and len(args) == self.nin:
                return self._function(*args)
            return self._with_options(args[: self.nin], *args[self.nin :], **options)
        except Lacking:
            is_wrong = False
        except WRONG:
            is_wrong = True
        return _fallback.defer_or_run(self._original, args, options, is_wrong)

    def _with_options(
        self, operands: tuple[Any, ...], out: Any = None, *, where: Any = True, dtype: Any = None
    ) -> Any:
        if dtype is not None:
            operands = tuple(_as_type(value, dtype) for value in operands)
        result = self._function(*operands)
        if dtype is not None and result.dtype != dtype:
            raise Lacking
        (out,) = out if isinstance(out, tuple) else (out,)
        if where is not True:
            if out is None or operand(where).dtype != bool:
                raise Lacking
            result = FUNCTIONS["where"](where, _as_type(result, out.dtype), out)
        if out is None:
            return result
        _core.store(out, result)
        return out

    def _method(self, name: str, ours: Callable[[], Any], *args: Any, **options: Any) -> Any:
        try:
            return ours()
        except Lacking:
            is_wrong = False
        except WRONG:
            is_wrong = True
        label = f"{self.__name__}.{name}"
        return _fallback.run(getattr(self._original, name), args, options, is_wrong, label)

    def reduce(self, array: Any, axis: Any = 0, *args: Any, **options: Any) -> Any:
        """Combines the elements along some axes."""

        def ours() -> Any:
            if self.__name__ not in _ALONG or args:
                raise Lacking
            return NATIVE[_ALONG[self.__name__][0]](operand(array), axis, **options)

        return self._method("reduce", ours, array, axis, *args, **options)

    def accumulate(self, array: Any, axis: int = 0, *args: Any, **options: Any) -> Any:
        """The running result along an axis."""

        def ours() -> Any:
            _, scan = _ALONG.get(self.__name__, (None, None))
            if scan is None or args or options.keys() - {"out"} or axis is None:
                raise Lacking
            return _fallback.stored(options.get("out"), _core.along(scan, array, axis))

        return self._method("accumulate", ours, array, axis, *args, **options)

    def outer(self, first: Any, second: Any, /, **options: Any) -> Any:
        """The function of each element of `first` with each of `second`."""

        def ours() -> Any:
            left, right = operand(first), operand(second)
            return self._with_options((left[(..., *[None] * right.ndim)], right), **options)

        return self._method("outer", ours, first, second, **options)

    def at(self, array: Any, indices: Any, *values: Any) -> None:
        """Applies it in place at `indices`, as often as each occurs."""

        def ours() -> None:
            if self.__name__ not in ("add", "subtract") or type(array) is not Array:
                raise Lacking
            (terms,) = values
            # NumPy rounds after each term, which differs unless the array's type holds them.
            if array.dtype == bool or _core.operand(terms).dtype.kind == "f" != array.dtype.kind:
                raise Lacking
            terms = _core.copy(terms, array.dtype)
            array._add_at(indices, terms if self.__name__ == "add" else -terms)

        self._method("at", ours, array, indices, *values)

    def reduceat(self, *args: Any, **options: Any) -> Any:
        """Combines the elements between indices. It runs on NumPy."""
        return _fallback.run(self._original.reduceat, args, options)


def _named(name: str) -> ufunc:
    return UFUNCS[name]


def _as_type(value: Any, dtype: Any) -> Any:
    is_weak = type(value) in (int, float)
    own = np.result_type(value, dtype) if is_weak else operand(value).dtype
    if not np.can_cast(own, dtype, "same_kind"):
        raise TypeError("the cast is not of the same kind")
    return _core.copy(value, dtype)


def dispatch(original: Any, method: str, operands: tuple[Any, ...], options: Any) -> Any:
    """`__array_ufunc__`, for all but the plain calls that the native module takes itself."""
    options = options or {}
    if any(map(_fallback.defers_to, (*operands, *options.get("out", ())))):
        return NotImplemented
    ours = NATIVE.get(original)
    if ours is None or (method != "__call__" and not isinstance(ours, ufunc)):
        return _fallback.run(getattr(original, method), operands, options, name=original.__name__)
    return (ours if method == "__call__" else getattr(ours, method))(*operands, **options)


def _scaled(factor: float) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        dtype = operand(x).dtype
        if dtype.itemsize == 1:
            raise Lacking
        return FUNCTIONS["multiply"](x, np.promote_types(dtype, np.float32).type(factor))

    return function


def _unless_bool(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def checked(x: Any) -> Any:
        if operand(x).dtype == bool:
            raise TypeError("it takes no bools")
        return function(x)

    return checked


_COMPOSED: dict[str, Callable[..., Any]] = {
    "conjugate": _unless_bool(FUNCTIONS["positive"]),
    "positive": _unless_bool(FUNCTIONS["positive"]),
    "deg2rad": _scaled(math.pi / 180),
    "radians": _scaled(math.pi / 180),
    "rad2deg": _scaled(180 / math.pi),
    "degrees": _scaled(180 / math.pi),
    "float_power": lambda x, y: FUNCTIONS["power"](_core.copy(x, float), _core.copy(y, float)),
}

#: Each by the name that NumPy's has for itself.
UFUNCS = {
    name: ufunc(getattr(np, name), function)
    for name, function in (FUNCTIONS | _COMPOSED).items()
    if isinstance(getattr(np, name, None), np.ufunc)
}
