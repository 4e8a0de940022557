"""Makes our arrays a type of chunk of `dask.array`.

Dask joins, picks and multiplies chunks with NumPy's functions, which find their own way to ours.
Indices are the exception: it prepares only those that are NumPy's, so ours are converted first.
"""

import functools
from typing import Any

import numpy as np
from dask.array import core, slicing
from dask.array.chunk_types import register_chunk_type
from dask.array.dispatch import nannumel_lookup, percentile_lookup, to_numpy_dispatch

from .. import _creation
from .._core import Array
from .._fallback import NATIVE


def _count_numbers(chunk: Array, **options: Any) -> Any:
    """Dask assigns to a total count unless that is one of Python's numbers, as no lazy one is."""
    counts = np.sum(~np.isnan(chunk), **options)
    return np.asarray(counts) if counts.size == 1 else counts


def _empty_like(*args: Any, **options: Any) -> Any:
    """Refuses the records in which `argmax` and its like keep their candidates.

    Those would be NumPy's, and so would the result. When refused, Dask keeps a dict of two arrays.
    """
    match options.get("dtype"):
        case [("vals", _), ("arg", _)] if "shape" in options:
            raise TypeError("Breakeven's arrays hold no records")
    return _creation.empty_like(*args, **options)


def _to_numpy(chunk: Array, **options: Any) -> Any:
    return np.asarray(chunk, **options)


register_chunk_type(Array)
nannumel_lookup.register(Array, _count_numbers)
percentile_lookup.register(Array, percentile_lookup.dispatch(np.ndarray))
to_numpy_dispatch.register(Array, _to_numpy)
NATIVE[np.empty_like] = _empty_like

_sanitize_index, _setitem_array = slicing.sanitize_index, core.setitem_array


def _plain(index: Any) -> Any:
    if type(index) is slice:
        return slice(*map(_plain, (index.start, index.stop, index.step)))
    if type(index) is Array:
        return np.array(index) if index.ndim else index.item()
    return index


@functools.wraps(_sanitize_index)
def _sanitize_as_numpy(index: Any) -> Any:
    """Dask would not count our negative indices from the end, and would assign to none of them."""
    return _sanitize_index(_plain(index))


def _in_numpy_chunks(index: Any) -> Any:
    # Chunks may be ours where Dask takes them to be NumPy's, as after `argmax`.
    if (
        isinstance(index, core.Array)
        and index.dtype.kind in "iu"
        and type(index._meta) in (Array, np.ndarray)
    ):
        return index.map_blocks(np.asanyarray, meta=np.asarray(index._meta))
    return index


@functools.wraps(_setitem_array)
def _setitem_by_numpy_chunks(name: str, array: Any, indices: Any, value: Any) -> Any:
    """Dask marks the indices that belong to other chunks, and would not drop those from ours.

    The graph names nothing of ours, since it may be for workers that lack Breakeven.
    """
    indices = indices if isinstance(indices, tuple) else (indices,)
    plain = tuple(_in_numpy_chunks(_plain(index)) for index in indices)
    return _setitem_array(name, array, plain, value)


slicing.sanitize_index = _sanitize_as_numpy
core.setitem_array = _setitem_by_numpy_chunks
