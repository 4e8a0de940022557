"""New arrays."""

import math
import operator
from typing import Any

import numpy as np

from . import _core
from ._core import Array, Lacking, operand
from ._dtypes import is_gpu
from ._fallback import is_dask_array, native
from ._interchange import copied

__all__ = [
    "arange",
    "astype",
    "copy",
    "copyto",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "indices",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tri",
    "zeros",
    "zeros_like",
]


def _placed(x: Array, device: Any) -> Array:
    return x if device is None or is_gpu(device) == (x.device == "gpu") else x.to_device(device)


def _number(value: Any) -> Any:
    """Python's number for NumPy's, or for a lazy one."""
    return value.item() if isinstance(value, Array | np.generic) else value


def _filled(x: Array, value: Any) -> Array:
    x[...] = value
    return x


def _zeros(shape: Any, dtype: Any, order: str) -> Array:
    if order == "C":
        return _core.zeros(shape, dtype)
    if order != "F":
        raise ValueError(order)
    return _core.zeros(_core.zeros(shape, dtype).shape[::-1], dtype).T


def _zeros_like(x: Any, dtype: Any, order: str, shape: Any, device: Any) -> Array:
    x = operand(x)
    dtype = x.dtype if dtype is None else dtype
    if shape is None and order == "K":
        return _placed(_core.zeros((), dtype, x), device)
    made = _zeros(x.shape if shape is None else shape, dtype, "C" if order == "K" else order)
    return _placed(made, device or x.device)


@native(np.zeros)
def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Array:
    """Zeros, which take no memory until some are written."""
    if order == "C" and device is None:
        return _core.zeros(shape, dtype)
    return _placed(_zeros(shape, dtype, order), device)


@native(np.empty)
def empty(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Array:
    """An array to be filled."""
    if order == "C" and device is None:
        return _core.zeros(shape, dtype)
    return _placed(_zeros(shape, dtype, order), device)


@native(np.ones)
def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: Any = None) -> Array:
    """Ones."""
    return _placed(_filled(_zeros(shape, dtype, order), 1), device)


@native(np.full)
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: Any = None
) -> Array:
    """One value everywhere."""
    dtype = operand(fill_value).dtype if dtype is None else dtype
    return _placed(_filled(_zeros(shape, dtype, order), fill_value), device)


@native(np.zeros_like)
def zeros_like(
    x: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    """Zeros with the shape, type and device of `x`."""
    return _zeros_like(x, dtype, order, shape, device)


@native(np.empty_like)
def empty_like(
    x: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    """An array to be filled, with the shape, type and device of `x`."""
    return _zeros_like(x, dtype, order, shape, device)


@native(np.ones_like)
def ones_like(
    x: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    """Ones with the shape, type and device of `x`."""
    return _filled(_zeros_like(x, dtype, order, shape, device), 1)


@native(np.full_like)
def full_like(
    x: Any,
    /,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Array:
    """One value everywhere, with the shape, type and device of `x`."""
    return _filled(_zeros_like(x, dtype, order, shape, device), fill_value)


@native(np.arange)
def arange(
    start: Any, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None
) -> Array:
    """The numbers from `start` in steps of `step`, short of `stop`."""
    if stop is None:
        start, stop = 0, start
    if not (type(start) is type(stop) is type(step) is int):
        start, stop, step = _number(start), _number(stop), 1 if step is None else _number(step)
    made = _core.arange(start, stop, step)
    if dtype is not None and made.dtype != dtype:
        # NumPy steps in the narrower type, from a first step that it has rounded.
        if made.dtype.kind == "f" or np.dtype(dtype).kind == "b":
            raise Lacking
        np.array([start][: made.size], dtype)
        made = _core.copy(made, dtype)
    return _placed(made, device)


@native(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    *,
    device: Any = None,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`."""
    ends = [end if type(end) in (int, float) else operand(end) for end in (start, stop)]
    if any(type(end) is Array and (end.ndim or end.dtype == np.float32) for end in ends):
        raise Lacking
    start, stop, num = float(start), float(stop), operator.index(num)
    gaps = num - 1 if endpoint else num
    step = (stop - start) / gaps if gaps > 0 else math.nan
    if num < 0 or (step == 0 and start != stop):
        raise Lacking
    made = _core.linspace(start, stop, gaps + 1)
    made = made if endpoint else made[:num]
    if dtype is not None and made.dtype != dtype:
        made = _core.copy(np.floor(made) if np.dtype(dtype).kind in "iu" else made, dtype)
    made = _placed(made, device)
    return (made, np.float64(step)) if retstep else made


@native(np.eye)
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, *, device: Any = None
) -> Array:
    """Ones on the diagonal that is `k` above the main one, and zeros elsewhere."""
    return _placed(_core.eye(N, N if M is None else M, k, dtype), device)


@native(np.identity)
def identity(n: int, dtype: Any = None) -> Array:
    """The identity matrix."""
    return _core.eye(n, n, 0, dtype)


@native(np.tri)
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Array:
    """Ones at and below a diagonal, and zeros above it."""
    return _core.triangle(ones((N, N if M is None else M), dtype), k, False)


@native(np.meshgrid)
def meshgrid(
    *arrays: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    """Each vector along an axis of its own, and repeated along the others'."""
    if indexing not in ("xy", "ij"):
        raise ValueError(indexing)
    axes = list(range(len(arrays)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    grids = [
        operand(vector).reshape([-1 if axis == own else 1 for axis in range(len(axes))])
        for vector, own in zip(arrays, axes, strict=True)
    ]
    if not sparse:
        shape = np.broadcast_shapes(*(grid.shape for grid in grids))
        grids = [_core.broadcast_to(grid, shape) for grid in grids]
    return tuple(map(_core.contiguous, grids) if copy else grids)


@native(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    """The index of each element along each axis."""
    ranges = [arange(length, dtype=dtype) for length in _core.zeros(dimensions, bool).shape]
    grids = meshgrid(*ranges, sparse=sparse, indexing="ij")
    return grids if sparse else np.stack(grids)


@native(np.copy)
def copy(a: Any, order: str = "K", subok: bool = False) -> Array:
    """A copy. A large one is not made until either array is written."""
    return _core.copy(a) if order == "K" else copied(operand(a), None, order)


def _astype_on_numpy(x: Any, /, dtype: Any, *args: Any, device: Any = None, **options: Any) -> Any:
    if is_dask_array(x):
        return x.astype(dtype, *args, **options)
    return np.asarray(x, device=device).astype(dtype, *args, **options)[
        () if np.isscalar(x) else ...
    ]


@native(np.astype, otherwise=_astype_on_numpy)
def astype(
    x: Any,
    /,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
    *,
    device: Any = None,
) -> Array:
    """The elements as another type."""
    source = operand(x)
    if casting != "unsafe" and not np.can_cast(source.dtype, dtype, casting):
        raise TypeError(casting)
    if not copy and source is x and order == "K" and source.dtype == dtype:
        return _placed(source, device)
    made = copied(source, np.dtype(dtype) if dtype is None else dtype, order)
    return _placed(_core.as_result(made) if source._is_scalar else made, device)


@native(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Writes `src` to `dst`, wherever `where` holds."""
    if casting != "same_kind" or (where is not True and operand(where).dtype != bool):
        raise Lacking
    is_weak = type(src) in (int, float)
    kind = np.result_type(src, dst.dtype) if is_weak else operand(src).dtype
    if not np.can_cast(kind, dst.dtype, casting):
        raise TypeError(casting)
    values = _core.copy(src, dst.dtype)
    _core.store(dst, values if where is True else _core.FUNCTIONS["where"](where, values, dst))
