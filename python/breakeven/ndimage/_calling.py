"""SciPy's conventions for arguments, and the handing of a call to it."""

import functools
import importlib
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _core, _fallback
from .._core import Array, Lacking

Function = TypeVar("Function", bound=Callable[..., Any])
Cells = tuple[Sequence[int], bytes | None, Sequence[int]]


def on_scipy(name: str, is_wrong: bool = False) -> Callable[..., Any] | None:
    """SciPy's function of this name for our arrays, if it is installed and has one."""
    try:
        function = getattr(importlib.import_module("scipy.ndimage"), name)
    except (ImportError, AttributeError):
        return None

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return _fallback.run(function, args, kwargs, is_wrong, name)

    return call


def native(function: Function) -> Function:
    """Has SciPy do what a function refuses, or raise its own exception for what is wrong."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Lacking as refusal:
            need = f"{function.__name__} needs SciPy for {str(refusal) or 'these types'}"
            if _fallback.THREAD.is_strict:
                raise _fallback.FallbackError(need) from None
            if not (theirs := on_scipy(function.__name__)):
                raise NotImplementedError(need) from None
        except _fallback.WRONG:
            if not (theirs := on_scipy(function.__name__, is_wrong=True)):
                raise
        return theirs(*args, **kwargs)

    call.__module__ = "breakeven.ndimage"
    return call  # type: ignore[return-value]


def each(value: Any, count: int) -> list[Any]:
    """One value for each of `count` axes, from as many or from one for all."""
    values = [value] * count if isinstance(value, str) or not np.iterable(value) else list(value)
    if len(values) != count:
        raise ValueError(f"there are {len(values)} values for {count} axes")
    return values


def axes_of(image: Array, axes: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(image.ndim) if axes is None else axes, image.ndim)


def cells(image: Array, axes: Any, shape: Any, members: Any, origin: Any) -> Cells:
    """A footprint along some of an image's axes, as one along all of them."""
    axes = axes_of(image, axes)
    if len(shape) != len(axes):
        raise ValueError(f"a footprint of {len(shape)} axes does not fit {len(axes)}")
    if list(axes) != sorted(axes):
        raise Lacking("axes that do not ascend")
    lengths, origins = [1] * image.ndim, [0] * image.ndim
    for axis, length, shift in zip(axes, shape, each(origin, len(axes)), strict=True):
        lengths[axis], origins[axis] = operator.index(length), operator.index(shift)
    return lengths, None if members is None else members.tobytes(), origins


def type_of(output: Any, default: Any) -> Any:
    """The type that `output` asks for."""
    if isinstance(output, Array | np.ndarray):
        return output.dtype
    return default if output is None else np.dtype(output)


def delivered(result: Array, output: Any) -> Any:
    """The result in the type of `output`, or `output` itself once it holds that."""
    if not isinstance(output, Array | np.ndarray):
        return result.astype(type_of(output, result.dtype), copy=False)
    if output.shape != result.shape:
        raise ValueError(f"the output has the shape {output.shape}, not {result.shape}")
    _core.store(output, result.astype(output.dtype, copy=False))
    return output


def reals(values: Any) -> np.ndarray[Any, np.dtype[np.float64]]:
    """Weights, or the like, on the host."""
    if np.iscomplexobj(values):
        raise Lacking("complex numbers")
    return np.asarray(values, np.float64)
