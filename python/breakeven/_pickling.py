"""An array as a description and one run of bytes, which is its own memory wherever that can be."""

import pickle
from typing import Any, TypeAlias

import numpy as np

from . import _core, _interchange
from ._core import Array, Lacking

#: The type; the lengths of the axes in the order that they have in memory, and that order; the
#: shape to which those broadcast; the device; and whether it stands for a scalar.
Description: TypeAlias = tuple[str, tuple[int, ...], tuple[int, ...], tuple[int, ...], str, bool]


def distinct(array: Array) -> Array:
    """A view of a broadcast without its repetitions, or else the array."""
    if 0 not in array.strides or 0 in array.shape:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def taken_apart(array: Array, *, keeps_broadcast: bool = True) -> tuple[Description, Any]:
    """Its description, and NumPy's vector of the bytes of its elements."""
    source = distinct(array) if keeps_broadcast else array
    strides = source.strides
    order = tuple(sorted(range(source.ndim), key=lambda axis: -abs(strides[axis])))
    if _interchange.has_order(source, "C"):
        order = tuple(range(source.ndim))
    laid = _core.transpose(source, order) if order else source
    elements = (laid if _interchange.has_order(laid, "C") else _core.contiguous(laid))._view()
    description = array.dtype.str, laid.shape, order, array.shape, array.device, array._is_scalar
    return description, elements.reshape(-1).view(np.uint8)


def put_together(description: Description, buffer: Any, is_private: bool = False) -> Array:
    """The array on a buffer's memory, or on a copy if that is read-only or misaligned.

    Nobody else writes a buffer that `is_private`, unless it is still that of the array that was
    taken apart.
    """
    dtype, lengths, order, shape, device, is_scalar = description
    laid = np.frombuffer(buffer, dtype).reshape(lengths)
    sharing: str | None = "volatile"
    if is_private and not _is_exported(buffer):
        sharing = "owned"
    elif type(buffer) is bytearray:
        # It is the pickle's own, or one that the caller may fill again. An array that is never
        # lazy would cost more than a copy.
        sharing = None
    array = _on(laid.transpose(np.argsort(order)), sharing, device)
    if array.shape != tuple(shape):
        return _core.broadcast_to(array, tuple(shape))
    return _core.as_result(array) if is_scalar else array


def restored(elements: Any, device: str, is_scalar: bool) -> Array:
    """The array of NumPy's that an older protocol has loaded."""
    is_new = type(elements) is np.ndarray and isinstance(elements.base, bytes | None)
    array = _on(np.asarray(elements), "owned" if is_new else None, device)
    return _core.as_result(array) if is_scalar else array


def _on(elements: Any, sharing: str | None, device: str) -> Array:
    """With no way of `sharing`, it is copied."""
    if device == "gpu" and _core.has_gpu():
        return _interchange.asarray(elements, device="gpu")
    if sharing and elements.flags.writeable:
        try:
            return _core.from_numpy(elements, sharing)
        except Lacking:
            pass
    return _core.copy(elements)


def _is_exported(buffer: Any) -> bool:
    """Whether it is the memory of one of our arrays."""
    while isinstance(buffer, memoryview | pickle.PickleBuffer | np.ndarray):
        buffer = buffer.base if isinstance(buffer, np.ndarray) else memoryview(buffer).obj
    return type(buffer).__module__ == _core.__name__


def reduce(self: Array, protocol: Any, /) -> tuple[Any, ...]:
    """From protocol 5 on, the elements can travel beside the pickle, with no copy."""
    if protocol < 5:
        return self.__reduce__()  # type: ignore[return-value]
    description, elements = taken_apart(self, keeps_broadcast=False)
    return put_together, (description, pickle.PickleBuffer(elements))
