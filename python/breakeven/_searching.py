"""Sorting, searching, picking and counting."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _core
from ._core import FUNCTIONS, Array, Lacking, along, operand
from ._fallback import native
from ._shaping import ravel

__all__ = [
    "argsort",
    "argwhere",
    "bincount",
    "compress",
    "digitize",
    "extract",
    "flatnonzero",
    "histogram",
    "isin",
    "nonzero",
    "put",
    "searchsorted",
    "sort",
    "take",
    "take_along_axis",
    "top_k",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "unravel_index",
]

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def _argsort_on_numpy(x: Any, /, axis: Any = -1, *args: Any, **options: Any) -> Any:
    if not options.pop("descending", False):
        return np.argsort(x, axis, *args, **options)
    return np.shape(x)[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


def _sort_on_numpy(x: Any, /, axis: Any = -1, *args: Any, **options: Any) -> Any:
    is_descending = options.pop("descending", False)
    ascending = np.sort(x, axis, *args, **options)
    return np.flip(ascending, axis) if is_descending else ascending


def _sorted(name: str, x: Any, axis: Any, kind: Any, descending: bool) -> Array:
    if kind not in _KINDS:
        raise ValueError(kind)
    axis = None if axis is None else operator.index(axis)
    return along(name + "_descending" if descending else name, x, axis)


@native(np.sort, otherwise=_sort_on_numpy)
def sort(
    x: Any, /, axis: Any = -1, kind: Any = None, *, descending: bool = False, stable: Any = True
) -> Array:
    """The elements along an axis in order. NaNs come last."""
    return _sorted("sort", x, axis, kind, descending)


@native(np.argsort, otherwise=_argsort_on_numpy)
def argsort(
    x: Any, /, axis: Any = -1, kind: Any = None, *, descending: bool = False, stable: Any = True
) -> Array:
    """The indices that would sort it along an axis. Equal elements stay in their order."""
    return _sorted("argsort", x, axis, kind, descending)


def top_k(x: Any, k: int, /, *, axis: int = -1, largest: bool = True) -> tuple[Array, Array]:
    """The `k` greatest elements along an axis in order, or the least, and their indices."""
    try:
        x = operand(x)
    except Lacking:
        raise TypeError("`top_k` takes real numbers") from None
    length = x.shape[normalize_axis_index(axis, x.ndim)]
    if not 0 <= operator.index(k) <= length:
        raise ValueError(f"there are no {k} elements among {length}")
    return _core.top_k(x, k, axis, largest)


@native(np.searchsorted)
def searchsorted(x1: Any, x2: Any, /, side: str = "left", sorter: Any = None) -> Array:
    """For each of `x2`, the index at which it could join the ascending `x1`."""
    x1 = operand(x1)
    if side not in ("left", "right") or x1.ndim != 1:
        raise ValueError(side)
    if sorter is not None and (operand(sorter).shape != x1.shape or operand(sorter).dtype == bool):
        raise ValueError("the sorter does not fit")
    return _core.searchsorted(x1 if sorter is None else x1[operand(sorter)], x2, side == "right")


@native(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """The index of each element's bin."""
    bins = operand(bins)
    if bins.ndim != 1 or not (bins[1:] >= bins[:-1]).all():
        raise Lacking
    return _core.searchsorted(bins, x, not right)


@native(np.flatnonzero)
def flatnonzero(a: Any) -> Array:
    """The row-major indices of the elements that are other than zero."""
    return _core.flatnonzero(a)


@native(np.nonzero)
def nonzero(x: Any, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are other than zero."""
    x = operand(x)
    if x.ndim == 0:
        raise ValueError("it has no axis")
    return (_core.flatnonzero(x),) if x.ndim == 1 else _unravel(_core.flatnonzero(x), x.shape)


def _unravel(positions: Array, shape: Any) -> tuple[Array, ...]:
    places = []
    for length in reversed(shape[1:]):
        places.append(positions % length)
        positions = positions // length
    return (positions, *reversed(places))


@native(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> tuple[Array, ...]:
    """For each axis, the index of the elements at row-major positions."""
    positions, size = operand(indices), _core.zeros(shape, bool).size
    if positions.dtype.kind not in "iu" or ((positions < 0) | (positions >= size)).any():
        raise ValueError("an index is out of range")
    positions = _core.as_result(_core.copy(positions, np.intp))
    return _unravel(positions, _core.zeros(shape, bool).shape) if np.size(shape) else ()


@native(np.argwhere)
def argwhere(a: Any) -> Array:
    """A row of indices for each element that is other than zero."""
    if operand(a).ndim == 0:
        raise Lacking
    return _core.concat([places[:, None] for places in nonzero(operand(a))], 1)


def _indices(indices: Any) -> Array:
    indices = operand(indices)
    if indices.dtype.kind not in "iu":
        raise TypeError("indices are integers")
    return indices


@native(np.take)
def take(x: Any, /, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    """The slices at `indices` along an axis, or the elements at row-major positions."""
    x, indices = ravel(operand(x)) if axis is None else operand(x), _indices(indices)
    axis = range(x.ndim)[axis or 0]
    if mode != "raise":
        if mode not in ("wrap", "clip") or not (length := x.shape[axis]):
            raise ValueError(mode)
        indices = _core.copy(indices, np.intp)
        indices = indices % length if mode == "wrap" else FUNCTIONS["clip"](indices, 0, length - 1)
    return x[(*[slice(None)] * axis, _core.copy(indices) if indices._is_scalar else indices)]


@native(np.take_along_axis)
def take_along_axis(x: Any, /, indices: Any, axis: int | None = -1) -> Array:
    """Of each line along an axis, the elements at that line of `indices`."""
    x, indices = ravel(operand(x)) if axis is None else operand(x), _indices(indices)
    if x.ndim != indices.ndim:
        raise ValueError("the numbers of axes differ")
    key = [_core.arange(0, n, 1)[(..., *[None] * (x.ndim - 1 - a))] for a, n in enumerate(x.shape)]
    key[axis or 0] = indices
    return x[tuple(key)]


@native(np.put)
def put(a: Any, ind: Any, v: Any) -> None:
    """Writes values at row-major positions."""
    flat = _core.reshape(a, [-1]) if type(a) is Array else None
    if flat is None or operand(v).size not in (1, operand(ind).size):
        raise Lacking
    flat[ravel(_indices(ind))] = ravel(operand(v))


@native(np.compress)
def compress(condition: Any, a: Any, axis: int | None = None) -> Array:
    """The slices along an axis for which the condition holds."""
    if operand(condition).ndim != 1:
        raise ValueError("the condition has one axis")
    return take(operand(a), _core.flatnonzero(condition), axis)


@native(np.extract)
def extract(condition: Any, arr: Any) -> Array:
    """The elements for which the condition holds."""
    return take(operand(arr), _core.flatnonzero(condition))


@native(np.isin)
def isin(x1: Any, x2: Any, /, assume_unique: bool = False, invert: bool = False) -> Array:
    """Whether each element of `x1` is among `x2`."""
    found = _core.isin(x1, x2)
    return ~found if invert else found


@native(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    """How often each integer from 0 up occurs, or the sum of its weights."""
    x = operand(x)
    if x.ndim != 1 or x.dtype == np.uint64 or (weights is not None and x.size == 0):
        raise ValueError("it counts a vector")
    return _core.bincount(x, weights, minlength)


@native(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    """The number of elements in each bin, and the bins' edges."""
    a = operand(a)
    if isinstance(bins, str) or a.dtype == bool:
        raise Lacking
    # NumPy's edges depend on the elements only through their type and their extremes.
    needs_extremes = range is None and np.ndim(bins) == 0 and a.size
    extremes = [extreme.item() for extreme in _core.extremes(a)] if needs_extremes else []
    bins = np.asarray(bins) if np.ndim(bins) else operator.index(bins)
    limits: Any = None if range is None else [_item(end) for end in range]
    edges = np.histogram_bin_edges(np.array(extremes, a.dtype), bins, limits)
    counts = _core.histogram(a, edges.tolist(), weights)
    if density:
        counts = counts / np.diff(edges).astype(float) / counts.sum()
    return counts, _core.copy(edges)


def _item(value: Any) -> Any:
    return value._numpy() if type(value) is Array else value


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def _unique(x: Any, equal_nan: bool, index: bool, inverse: bool, counts: bool) -> list[Array]:
    """The distinct elements, and whichever of the other three results are asked for."""
    x = operand(x)
    if not (index or inverse or counts) and (equal_nan or x.dtype.kind != "f"):
        return [_core.unique(x)]
    order: Any = along("argsort", x, None) if index or inverse else None
    ascending = along("sort", x, None) if order is None else ravel(x)[order]
    is_first = _core.zeros((), bool, ascending)
    later, earlier = ascending[1:], ascending[:-1]
    is_first[1:] = (later != earlier) & (earlier == earlier) if equal_nan else later != earlier
    is_first[:1] = True
    results = [ascending[is_first]]
    if index:
        results.append(order[is_first])
    if inverse:
        groups = _core.zeros((), np.intp, order)
        groups[order] = along("cumsum", is_first, 0) - 1
        results.append(groups.reshape(x.shape))
    if counts:
        ends = _core.pad(_core.flatnonzero(is_first), [(0, 1)], "constant", x.size)
        results.append(ends[1:] - ends[:-1])
    return results


@native(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Each distinct element once, in ascending order."""
    if axis is not None:
        raise Lacking
    results = _unique(ar, equal_nan, return_index, return_inverse, return_counts)
    return results[0] if len(results) == 1 else tuple(results)


@native(np.unique_values)
def unique_values(x: Any, /) -> Array:
    """Each distinct element once. No two NaNs are equal."""
    return _unique(x, False, False, False, False)[0]


@native(np.unique_counts)
def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    return UniqueCountsResult(*_unique(x, False, False, False, True))


@native(np.unique_inverse)
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The distinct elements, and for each element its index among them."""
    return UniqueInverseResult(*_unique(x, False, False, True, False))


@native(np.unique_all)
def unique_all(x: Any, /) -> UniqueAllResult:
    """The distinct elements, their first indices, the inverse and their counts."""
    return UniqueAllResult(*_unique(x, False, True, True, True))
