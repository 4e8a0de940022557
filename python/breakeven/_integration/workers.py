"""Sends our arrays between Dask's workers, and keeps the engine within its worker's share."""

import logging
import os
import pathlib
from typing import Any

from distributed import Scheduler, Worker
from distributed.protocol import dask_deserialize, dask_serialize
from distributed.worker import DEFAULT_EXTENSIONS

from .. import _core, _pickling
from .._core import Array
from . import gpus


def _serialize(array: Array) -> tuple[dict[str, Any], list[Any]]:
    description, elements = _pickling.taken_apart(array)
    # Dask receives the first buffer into one block with its headers, where it is misaligned and
    # would have to be copied. Each further one gets a block of its own.
    return {"description": description}, [bytearray(1), elements.data]


def _deserialize(header: dict[str, Any], frames: list[Any]) -> Array:
    return _pickling.put_together(header["description"], frames[1], is_private=True)


class _MemoryGauge:
    """Tells a worker how much memory its process takes, after giving back what is idle if need be.

    The engine keeps freed arrays for reuse. So a worker that spilled chunks would find its process
    no smaller, spill all the others, and pause for good.
    """

    def __init__(self, worker: Any) -> None:
        manager = worker.memory_manager
        high = manager.memory_spill_fraction or manager.memory_pause_fraction or 0.7
        # Like the worker's spilling, it starts at the one and goes on down to the other.
        self._start = manager.memory_limit * high
        self._stop = manager.memory_limit * min(manager.memory_target_fraction or high, high)
        self._limit = self._start
        self._measure = worker.monitor.get_process_memory

    def __call__(self) -> int:
        taken = self._measure()
        if taken > self._limit:
            _core.trim()
            taken = self._measure()
        self._limit = self._stop if taken > self._limit else self._start
        return taken


def _join(worker: Any) -> None:
    """Comes before anything is computed, since rayon and CUDA read their variables only once."""
    if worker.memory_manager.memory_limit:
        worker.monitor.get_process_memory = _MemoryGauge(worker)
    # Workers that are threads beside their scheduler share one engine with the user's program.
    if worker.nanny is None and Scheduler._instances:
        return
    os.environ.setdefault("RAYON_NUM_THREADS", str(worker.state.nthreads))
    try:
        gpus.take_one(pathlib.Path(worker.local_directory).parent)
    except OSError as error:
        logging.getLogger("distributed.worker").warning(
            "Breakeven cannot tell which GPUs other workers have, so it takes the first: %s. "
            "Give each worker its own CUDA_VISIBLE_DEVICES.",
            error,
        )


dask_serialize.register(Array, _serialize)
dask_deserialize.register(Array, _deserialize)

# A worker imports us with its first task or chunk. But a spawned process runs the imports of the
# user's script before it makes its worker.
DEFAULT_EXTENSIONS["breakeven"] = _join
for _worker in list(Worker._instances):
    _join(_worker)
