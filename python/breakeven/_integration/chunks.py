"""Makes our arrays a type of chunk of `dask.array`.

Dask joins, picks and multiplies chunks with NumPy's functions, which find their own way to ours.
"""

from typing import Any

import numpy as np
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
