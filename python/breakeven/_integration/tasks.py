"""Has each of Dask's tasks do its own work, and tells Dask the size and the name of an array.

A task that returned a lazy array would seem to cost nothing. Its work would fall to whoever read
the result, and until then it would hold its inputs, which Dask takes to be freed. A worker asks
for a result's size in the task's own thread, and the local schedulers have a callback.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from dask.callbacks import Callback
from dask.hashing import hash_buffer_hex
from dask.sizeof import sizeof
from dask.tokenize import normalize_token

from .. import _core, _pickling
from .._core import Array

_CONTAINERS = (dict, list, tuple)

#: A container is passed over unless an array is among so many of its first items, so many deep.
#: Other tasks return lists of millions.
_FIRST_ITEMS, _DEPTH = 8, 3

#: A smaller copy is made at once, and so never shares another array's memory.
_SHARED_BYTES = 128 << 10

_has_gpu = functools.cache(_core.has_gpu)


def _arrays_in(value: Any, depth: int = _DEPTH) -> Iterator[Array]:
    if type(value) is Array:
        yield value
    elif depth and isinstance(value, _CONTAINERS):
        items = iter(value.values() if isinstance(value, dict) else value)
        first = itertools.islice(items, _FIRST_ITEMS)
        if found := [array for item in first for array in _arrays_in(item, depth - 1)]:
            yield from found
            yield from (array for item in items for array in _arrays_in(item, depth - 1))


def finish(result: Any) -> None:
    """Computes the arrays in a task's result as one program, and has them let go of its inputs."""
    if arrays := list(_arrays_in(result)):
        _core.evaluate(arrays)
    for array in arrays:
        # The copy that Dask makes of a slice shares all its chunk's memory until it is written or
        # exported. With a GPU, exporting would also download what the next task wants there.
        if array.nbytes > _SHARED_BYTES and not _has_gpu():
            array._view()


def _size(array: Array) -> int:
    finish(array)
    return _pickling.distinct(array).nbytes


def _finishing(measure: Callable[[Any], int]) -> Callable[[Any], int]:
    """Dask measures a container's items one by one, and of many only a sample."""

    def size(container: Any) -> int:
        finish(container)
        return measure(container)

    return size


def _token(array: Array) -> Any:
    description, elements = _pickling.taken_apart(array)
    return "breakeven.Array", description, hash_buffer_hex(elements)


def _after_task(key: Any, result: Any, *_: Any) -> None:
    finish(result)


def _stay_registered(graph: Any) -> None:
    """A computation takes all callbacks away while it runs, from those beside it and within it."""
    _CALLBACK.register()


_CALLBACK = Callback(start=_stay_registered, posttask=_after_task)


sizeof.register(Array, _size)
for _container in _CONTAINERS:
    sizeof.register(_container, _finishing(sizeof.dispatch(_container)))
normalize_token.register(Array, _token)
_CALLBACK.register()
