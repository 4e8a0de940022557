"""Gives `Array` the methods that are written in Python."""

import copy
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from . import (
    _core,
    _creation,
    _elementwise,
    _fallback,
    _interchange,
    _pickling,
    _products,
    _searching,
    _shaping,
)
from ._core import Array
from ._dtypes import API_VERSIONS
from ._fallback import NATIVE
from ._flags import Flags

#: Methods that are NumPy's function of the same name.
_FUNCTIONS = """all any argmax argmin argsort astype clip cumprod cumsum diagonal dot max mean min
nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take trace var"""

#: Ways to look at the elements from Python, which are no fall-backs.
_CONVERSIONS = """__format__ __repr__ __round__ __str__ __trunc__ as_integer_ratio
bit_count dump dumps hex is_integer item tobytes tofile tolist"""

_IN_PLACE = "add sub mul truediv floordiv mod pow and or xor lshift rshift"


class _Methods:
    def __array_function__(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        for kind in types:
            if kind is not Array and not issubclass(kind, np.ndarray):
                return NotImplemented
        if ours := NATIVE.get(function):
            return ours(*args, **kwargs)
        return _fallback.run(function, args, kwargs)

    def __array_namespace__(self: Any, /, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"version {api_version!r} of the array API is not supported")
        return sys.modules["breakeven"]

    def __matmul__(self: Any, other: Any, /) -> Any:
        if type(other) is not Array and _defers(other):
            return NotImplemented
        return _products.matmul(self, other)

    def __rmatmul__(self: Any, other: Any, /) -> Any:
        return _products.matmul(other, self)

    def __imatmul__(self: Any, other: Any, /) -> Any:
        return _products.matmul(self, other, out=self)

    def __divmod__(self: Any, other: Any, /) -> Any:
        return _elementwise.divmod(self, other)

    def __rdivmod__(self: Any, other: Any, /) -> Any:
        return _elementwise.divmod(other, self)

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    def __reversed__(self: Any) -> Any:
        return map(self.__getitem__, reversed(range(len(self))))

    def __complex__(self: Any) -> complex:
        return complex(float(self))

    def __hash__(self: Any) -> int:
        if not self._is_scalar:
            raise TypeError("unhashable type: 'breakeven.Array'")
        return hash(self._numpy())

    def __copy__(self: Any) -> Any:
        return self if self._is_scalar else _core.copy(self)

    def __deepcopy__(self: Any, memo: Any) -> Any:
        return copy.copy(self)

    def __reduce__(self: Any) -> Any:
        return _pickling.restored, (self._view(), self.device, self._is_scalar)

    def reshape(self: Any, *shape: Any, **options: Any) -> Any:
        """The same elements in another shape: a view, if strides can describe that."""
        if not shape:
            raise TypeError("reshape() takes exactly 1 argument (0 given)")
        return _shaping.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self: Any, *axes: Any) -> Any:
        """A view with the axes in this order, or reversed."""
        return _shaping.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def copy(self: Any, order: str = "C") -> Any:
        """A copy. A large one is not made until either array is written."""
        if self._is_scalar:
            return self
        return _core.contiguous(self) if order == "C" else _creation.copy(self, order)

    def flatten(self: Any, order: str = "C") -> Any:
        """A copy with one axis."""
        return _shaping.ravel(self, order).copy()

    def fill(self: Any, value: Any) -> None:
        """Writes one value everywhere."""
        if np.ndim(value):
            raise ValueError("setting an array element with a sequence.")
        self[...] = value

    def sort(self: Any, axis: int = -1, *args: Any, **options: Any) -> None:
        """Sorts it in place along an axis."""
        self[...] = _searching.sort(self, axis + 0, *args, **options)

    def compress(self: Any, condition: Any, *args: Any, **options: Any) -> Any:
        """The slices along an axis for which the condition holds."""
        return _searching.compress(condition, self, *args, **options)

    def conjugate(self: Any) -> Any:
        """The array itself, since it is real."""
        return self

    conj = conjugate
    __reduce_ex__ = _pickling.reduce
    __array__ = _interchange.to_numpy
    __dlpack__ = _interchange.to_dlpack
    __dlpack_device__ = _interchange.dlpack_device
    __cuda_array_interface__ = property(_interchange.cuda_array_interface)
    to_device = _interchange.to_device
    mT = property(_shaping.matrix_transpose)
    real = property(_elementwise.real)
    imag = property(_elementwise.imag)
    flags = property(Flags, doc="How its elements lie in memory.")
    itemsize = property(lambda self: self.dtype.itemsize, doc="The bytes in an element.")
    nbytes = property(lambda self: self.size * self.itemsize, doc="The bytes in all elements.")


def _defers(other: Any) -> bool:
    """Whether a matrix product is the other operand's to do, as with a sparse matrix."""
    return not isinstance(other, Array | np.ndarray) and hasattr(other, "__rmatmul__")


#: Stored pickles may have this name for it.
_restored = _pickling.restored


def _conversion(name: str) -> Callable[..., Any]:
    def convert(self: Array, /, *args: Any, **kwargs: Any) -> Any:
        theirs = self._numpy()
        if not hasattr(theirs, name):
            raise TypeError(f"an array has no {name}")
        return getattr(theirs, name)(*args, **kwargs)

    convert.__name__, convert.__doc__ = name, f"NumPy's `{name}` of the same elements."
    return convert


def _on_numpy(name: str) -> Any:
    if inspect.isdatadescriptor(getattr(np.ndarray, name)):
        return property(
            lambda self: getattr(self._view(), name),
            lambda self, value: _fallback.run(setattr, (self, name, value), {}, name=name),
        )

    def call(self: Array, /, *args: Any, **kwargs: Any) -> Any:
        return _fallback.run(
            lambda x, *rest, **options: getattr(x, name)(*rest, **options),
            (self, *args),
            kwargs,
            name=name,
        )

    call.__name__, call.__doc__ = name, f"NumPy's `{name}`, which runs on NumPy."
    return call


def attach() -> None:
    """Completes the class."""
    methods: dict[str, Any] = {name: NATIVE[getattr(np, name)] for name in _FUNCTIONS.split()}
    methods |= {name: _conversion(name) for name in _CONVERSIONS.split()}
    methods |= {f"__i{name}__": getattr(Array, f"_i{name}") for name in _IN_PLACE.split()}
    own = vars(_Methods).items()
    methods |= {name: it for name, it in own if inspect.isfunction(it) or isinstance(it, property)}
    for name, method in methods.items():
        # The native class takes the usual calls of some itself, and passes on the rest.
        is_native = not name.startswith("_") and hasattr(Array, name)
        setattr(Array, f"_{name}" if is_native else name, method)
    for name in dir(np.ndarray):
        if not name.startswith("_") and not hasattr(Array, name):
            setattr(Array, name, _on_numpy(name))
    # SciPy's sparse matrices look at this, and take an operator over from an array of NumPy's.
    Array.__array_priority__ = 0.0  # type: ignore[attr-defined]
