"""Runs on NumPy what Breakeven lacks, and has NumPy raise the exception for a wrong argument."""

import functools
import inspect
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._core import Array, Lacking

Result = TypeVar("Result")

#: What the native side raises for arguments that it takes to be wrong.
WRONG = (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError)

#: Ours for each of NumPy's functions that has one.
NATIVE: dict[Any, Callable[..., Any]] = {}


class FallbackError(RuntimeError):
    """Under `strict`, an operation would have run on NumPy."""

    __module__ = "breakeven"


class _Thread(threading.local):
    is_strict = False
    #: Is told the name and the seconds of each fall-back.
    observer: Callable[[str, float], None] | None = None
    #: Whether a call has been passed to Dask through NumPy, which may pass it back to us.
    is_deferring = False


THREAD = _Thread()


def rebuilt(original: Any, items: Iterable[Any]) -> Any:
    """A list or a tuple, perhaps a named one, like `original`."""
    return original._make(items) if hasattr(original, "_make") else type(original)(items)


def is_sequence(value: Any) -> bool:
    """Whether it is a list or a tuple that `rebuilt` can make again."""
    return type(value) in (list, tuple) or (isinstance(value, tuple) and hasattr(value, "_make"))


class _Crossing:
    """The arrays of one call, on their way to NumPy and back."""

    def __init__(self) -> None:
        #: Each of ours by its identity, with what NumPy gets for it.
        self.ours: dict[int, tuple[Array, Any]] = {}
        self.theirs: list[Any] = []
        #: Those on the GPU, each with its bytes before the call.
        self.copied: list[tuple[Array, Any, bytes]] = []
        self.has_made_array = False

    def to_numpy(self, value: Any) -> Any:
        if type(value) is Array:
            if id(value) not in self.ours:
                view = value._numpy()
                self.ours[id(value)] = value, view
                if value.device == "gpu" and not value._is_scalar:
                    if not value._is_writable:
                        view.flags.writeable = False
                    self.copied.append((value, view, view.tobytes()))
            return self.ours[id(value)][1]
        if isinstance(value, np.ndarray):
            self.theirs.append(value)
        elif is_sequence(value):
            items = [self.to_numpy(item) for item in value]
            return value if all(map(_is_same, items, value)) else rebuilt(value, items)
        return value

    def write_back(self) -> None:
        for array, copy, before in self.copied:
            if copy.tobytes() != before:
                array[...] = copy

    def from_numpy(self, value: Any) -> Any:
        if is_sequence(value):
            return rebuilt(value, map(self.from_numpy, value))
        if type(value) is not np.ndarray or any(value is given for given in self.theirs):
            return value
        for array, view in self.ours.values():
            if value is view:
                return array
        self.has_made_array = True
        try:
            array = _core.from_numpy(value, "owned" if self._is_new(value) else "volatile")
        except Lacking:
            return value
        return array._copy_to(True) if self.copied else array

    def _is_new(self, array: Any) -> bool:
        while isinstance(array.base, np.ndarray):
            array = array.base
        given = (np.may_share_memory(array, other) for other in self.theirs)
        return array.flags.owndata and not any(given)


def _is_same(first: Any, second: Any) -> bool:
    return first is second


def _note(name: str, seconds: float) -> None:
    if THREAD.is_strict:
        raise FallbackError(f"{name} would run on NumPy: Breakeven lacks it for these arguments")
    if THREAD.observer:
        THREAD.observer(name, seconds)


def run(
    function: Callable[..., Any],
    args: Iterable[Any],
    kwargs: Mapping[str, Any],
    is_wrong: bool = False,
    name: str | None = None,
) -> Any:
    """Calls NumPy's `function`. For arguments that seem wrong, it raises before `strict` does."""
    name = name or getattr(function, "__name__", repr(function))
    crossing = _Crossing()
    args = [crossing.to_numpy(value) for value in args]
    kwargs = {key: crossing.to_numpy(value) for key, value in kwargs.items()}
    has_arrays = bool(crossing.ours or crossing.theirs)
    if has_arrays and THREAD.is_strict and not is_wrong:
        _note(name, 0)
    began = time.perf_counter()
    result = function(*args, **kwargs)
    crossing.write_back()
    result = crossing.from_numpy(result)
    if has_arrays or crossing.has_made_array:
        _note(name, time.perf_counter() - began)
    return result


def defers_to(other: Any) -> bool:
    """Whether it is another library's array that takes over NumPy's functions, as Dask's does."""
    override = getattr(type(other), "__array_ufunc__", np.ndarray.__array_ufunc__)
    return override is not np.ndarray.__array_ufunc__ and not isinstance(other, Array | np.ndarray)


def is_dask_array(value: Any) -> bool:
    """Whether it is a chunked array, which can hold ours."""
    return hasattr(type(value), "__dask_graph__") and hasattr(type(value), "__array_function__")


def defer_or_run(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    is_wrong: bool,
    name: str | None = None,
) -> Any:
    """As `run`, but where one argument is Dask's array, Dask gets ours as they are."""
    values = (it for value in args for it in (value if is_sequence(value) else (value,)))
    if (
        "dask.array" not in sys.modules
        or THREAD.is_deferring
        or not any(map(is_dask_array, values))
    ):
        return run(function, args, kwargs, is_wrong, name)
    THREAD.is_deferring = True
    try:
        return function(*args, **kwargs)
    finally:
        THREAD.is_deferring = False


def method(array: Array, name: str, args: tuple[Any, ...], is_wrong: bool) -> Any:
    """Has NumPy's array do a method of ours."""
    is_wrong = is_wrong or any(value is None or isinstance(value, str) for value in args)
    if args and name not in ("__getitem__", "__setitem__") and defers_to(args[0]):
        return NotImplemented
    return run(lambda own, *rest: getattr(own, name)(*rest), (array, *args), {}, is_wrong, name)


def native(
    *originals: Callable[..., Any], otherwise: Callable[..., Any] | None = None
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Makes a function stand for some of NumPy's, and take `out=`.

    Whatever it refuses goes to `otherwise`, or else to the first of them.
    """
    fallback = otherwise or originals[0]

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                if not kwargs:
                    return function(*args)
                if "out" not in kwargs:
                    return function(*args, **kwargs)
                options = dict(kwargs)
                out = options.pop("out")
                return stored(out, function(*args, **options))
            except Lacking:
                is_wrong = False
            except WRONG:
                is_wrong = True
            if is_wrong and (ours := _respelled(function, originals[0], args, kwargs)):
                return call(*ours[0], **ours[1])
            return defer_or_run(fallback, args, kwargs, is_wrong, function.__name__)

        call.__module__ = "breakeven"
        NATIVE.update(dict.fromkeys(originals, call))
        return call

    return decorate


def _respelled(
    ours: Any, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """The same call for ours, if it names or counts arguments as only NumPy's does."""
    try:
        signature = inspect.signature(original)
        given = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return None
    if any(it.kind == it.VAR_POSITIONAL for it in signature.parameters.values()):
        return None
    names = list(signature.parameters)[: ours.__code__.co_argcount]
    count = next((place for place, name in enumerate(names) if name not in given), len(names))
    if count == len(args):
        return None
    named = dict(zip(signature.parameters, args, strict=False)) | kwargs
    return tuple(map(named.pop, names[:count])), named


def stored(out: Any, result: Any) -> Any:
    """The result, or `out` once that holds it."""
    if out is None:
        return result
    target = out[0] if isinstance(out, tuple) else out
    if (getattr(target, "dtype", None), np.shape(target)) != (result.dtype, result.shape):
        raise Lacking
    _core.store(target, result)
    return target
