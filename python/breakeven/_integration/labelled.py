"""Has xarray index our arrays as it does NumPy's.

For an array that has `__array_namespace__` it refuses indexing by points, assigns to points where
it should to whole rows and columns, and picks a scalar where it should a view with no axes. It has
no registry for exceptions.
"""

import functools
from typing import Any

from xarray.core.indexing import ArrayApiIndexingAdapter, NdArrayLikeIndexingAdapter
from xarray.core.variable import Variable

from .._core import Array


def _index_as_numpy(name: str) -> None:
    as_standard, as_numpy = (
        getattr(ArrayApiIndexingAdapter, name),
        getattr(NdArrayLikeIndexingAdapter, name),
    )

    @functools.wraps(as_standard)
    def index(adapter: Any, *args: Any) -> Any:
        if type(adapter.array) is Array:
            return as_numpy(NdArrayLikeIndexingAdapter(adapter.array), *args)
        return as_standard(adapter, *args)

    setattr(ArrayApiIndexingAdapter, name, index)


def _plain(index: Any) -> Any:
    """Python's number for one of our arrays with no axes, such as `argmax` gives."""
    data = index._data if isinstance(index, Variable) else index
    return data.item() if type(data) is Array and not data.ndim else index


_broadcast_indexes = Variable._broadcast_indexes


@functools.wraps(_broadcast_indexes)
def _broadcast_plain_indexes(variable: Any, key: Any) -> Any:
    """Any array but NumPy's would keep the axis that it indexes."""
    key = variable._item_key_to_tuple(key)
    key = tuple(map(_plain, key)) if isinstance(key, tuple) else _plain(key)
    return _broadcast_indexes(variable, key)


for _name in ("__getitem__", "__setitem__", "_oindex_set", "_vindex_get", "_vindex_set"):
    _index_as_numpy(_name)
Variable._broadcast_indexes = _broadcast_plain_indexes
