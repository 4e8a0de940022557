"""Lets xarray index our arrays by points, as `isel` does with indexers that share a dimension.

It refuses that for every array that has `__array_namespace__`, and has no registry for exceptions.
"""

import functools
from typing import Any

from xarray.core.indexing import ArrayApiIndexingAdapter, NdArrayLikeIndexingAdapter

from .._core import Array


def _allow(name: str) -> None:
    refuse, as_numpy = (
        getattr(ArrayApiIndexingAdapter, name),
        getattr(NdArrayLikeIndexingAdapter, name),
    )

    @functools.wraps(refuse)
    def index(adapter: Any, *args: Any) -> Any:
        if type(adapter.array) is Array:
            return as_numpy(NdArrayLikeIndexingAdapter(adapter.array), *args)
        return refuse(adapter, *args)

    setattr(ArrayApiIndexingAdapter, name, index)


_allow("_vindex_get")
_allow("_vindex_set")
