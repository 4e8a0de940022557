"""Arrays from anything, and to and from other libraries."""

import math
from typing import Any

import numpy as np

from . import _core, _fallback
from ._core import Array, Lacking
from ._dtypes import is_gpu

__all__ = ["array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "from_dlpack"]

#: DLPack's names for the host and for the first GPU.
HOST, GPU = (1, 0), (2, 0)

#: CUDA's legacy default stream. Breakeven waits for the whole GPU, so any would do.
DEFAULT_STREAM = 1


def asarray(
    obj: Any,
    /,
    dtype: Any = None,
    order: Any = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
) -> Any:
    """An array of anything that NumPy can make one of, or that lies on the GPU.

    Another library's array is copied, since writes to it could not be seen. With `copy=False` it
    is borrowed, on the promise that nobody else writes it while a lazy result is pending.
    `device="cpu"` or `"gpu"` puts it there now. Types that Breakeven lacks give NumPy's array.
    """
    if type(obj) is Array and dtype is order is device is copy is None and not obj._is_scalar:
        return obj
    if type(obj) is np.ndarray and dtype is order is device is None and copy is not False:
        try:
            return _core.copy(obj)
        except Lacking:
            return np.asarray(obj, copy=copy)
    on_gpu = is_gpu(device)
    is_private = False
    if type(obj) is Array:
        source = obj
    elif type(obj) not in (np.ndarray, list) and _is_on_gpu(obj):
        source = _from_gpu(obj, "borrowed" if copy is False else "volatile")
    else:
        theirs = np.asarray(obj, dtype, order, copy=False if copy is False else None)
        is_private = isinstance(obj, list | tuple | range | int | float | np.generic)
        if not (theirs.dtype.isnative and theirs.flags.aligned) and copy is not False:
            theirs, is_private = theirs.astype(theirs.dtype.newbyteorder("=")), True
        sharing = "owned" if is_private else "borrowed" if copy is False else "volatile"
        try:
            source = _core.from_numpy(theirs, sharing)
        except Lacking:
            return _left_to_numpy(np.asarray(obj, dtype, order, copy=copy), on_gpu)

    moves = device is not None and on_gpu != (source.device == "gpu")
    converts = dtype is not None and source.dtype != dtype
    reorders = order is not None and not has_order(source, order)
    if copy is False and (moves or converts or reorders or source._is_scalar):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    is_foreign = source is not obj and not is_private and copy is not False
    if (
        converts
        or reorders
        or source._is_scalar
        or (not moves and not is_private and (copy or is_foreign))
    ):
        try:
            source = copied(source, dtype, order or "K")
        except Lacking:
            return _left_to_numpy(np.array(source._view(), dtype, order=order), on_gpu)
    return source._copy_to(on_gpu) if moves else source


def _left_to_numpy(array: Any, on_gpu: bool) -> Any:
    if on_gpu:
        raise TypeError(f"the GPU holds no arrays of {array.dtype}")
    return array


def has_order(x: Array, order: str) -> bool:
    """Whether its elements lie side by side in row-major order, "C", or column-major, "F"."""
    if order not in ("C", "F", "c", "f"):
        np.empty(0).copy(order)  # type: ignore[arg-type]
        return True
    axes, expected = list(zip(x.shape, x.strides, strict=True)), x.dtype.itemsize
    for length, stride in axes if order in "Ff" else reversed(axes):
        if length != 1 and stride != expected:
            return 0 in x.shape
        expected *= length
    return True


def copied(x: Array, dtype: Any, order: str) -> Array:
    """A copy of this type, whose axes lie in one of NumPy's four orders."""
    order = order.upper()
    if order == "K":
        return _core.copy(x, dtype)
    if order not in ("A", "C", "F"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    x = x if dtype is None else _core.copy(x, dtype)
    if order == "F" or (order == "A" and has_order(x, "F")):
        return _core.transpose(_core.contiguous(_core.transpose(x)))
    return _core.contiguous(x)


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    like: Any = None,
) -> Any:
    """A new array of anything that NumPy can make one of."""
    if type(object) is list and copy and order == "K" and not ndmin:
        elements = np.array(object, dtype)
        try:
            return _core.from_numpy(elements, "owned")
        except Lacking:
            return elements
    if subok and isinstance(object, np.ndarray) and type(object) is not np.ndarray:
        return np.array(object, dtype, copy=copy, order=order, subok=True, ndmin=ndmin)
    made = asarray(object, dtype, None if order == "K" else order, copy=copy)
    return made[(None,) * (ndmin - made.ndim)] if made.ndim < ndmin else made


def asanyarray(a: Any, dtype: Any = None, order: Any = None, **options: Any) -> Any:
    """As `asarray`, but a subclass of NumPy's array stays as it is."""
    if isinstance(a, np.ndarray) and type(a) is not np.ndarray:
        return np.asanyarray(a, dtype, order, **options)
    return asarray(a, dtype, order, **options)


def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Any:
    """An array of at least one axis, in row-major order."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> Any:
    """An array of at least one axis, in column-major order."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


_fallback.NATIVE.update({getattr(np, name): globals()[name] for name in __all__[:-1]})


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """Another library's array with no copy, on the host or on the GPU.

    It is borrowed, on the promise that nobody else writes it while a lazy result is pending.
    """
    if type(x) is not Array:
        is_there = x.__dlpack_device__()[0] == GPU[0]
        x = _from_gpu(x, "borrowed") if is_there else np.from_dlpack(x)
        x = x if is_there else asarray(x, copy=False)
    if copy is False and device is not None and is_gpu(device) != (x.device == "gpu"):
        raise BufferError(f"the array is not on {device!r}, and may not be copied")
    return asarray(x, device=device, copy=copy or None) if type(x) is Array or copy else x


def _is_on_gpu(obj: Any) -> bool:
    if hasattr(obj, "__dlpack_device__"):
        return bool(obj.__dlpack_device__()[0] == GPU[0])
    return hasattr(obj, "__cuda_array_interface__")


def _from_gpu(obj: Any, sharing: str) -> Array:
    if hasattr(obj, "__dlpack__"):
        try:
            capsule = obj.__dlpack__(stream=DEFAULT_STREAM, max_version=(1, 0))
        except TypeError:
            # The standard's way to meet a producer of the first version.
            capsule = obj.__dlpack__(stream=DEFAULT_STREAM)
        return _core.from_capsule(capsule, sharing)

    interface = obj.__cuda_array_interface__
    shape, dtype = interface["shape"], np.dtype(interface["typestr"])
    dense = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides = interface.get("strides") or dense
    if interface.get("mask") is not None or any(stride % dtype.itemsize for stride in strides):
        raise BufferError("the array on the GPU is masked or misaligned")
    axes = [(n, stride // dtype.itemsize) for n, stride in zip(shape, strides, strict=True)]
    address, is_read_only = interface["data"]
    try:
        return _core.from_cuda(obj, address, is_read_only, dtype, axes, sharing)
    except Lacking:
        raise TypeError(f"the GPU holds no arrays of {dtype}") from None


def to_numpy(self: Array, dtype: Any = None, copy: bool | None = None) -> Any:
    """NumPy's array on the same memory. One on the GPU is copied."""
    if copy is False and self.device == "gpu":
        raise ValueError("an array on the GPU cannot become NumPy's without a copy")
    return np.asarray(self._view(), dtype, copy=copy)


def to_device(self: Array, device: Any, /, *, stream: Any = None) -> Array:
    """The array on "cpu" or "gpu": itself if it is there, and otherwise a copy."""
    on_gpu = is_gpu(device)
    return self if on_gpu == (self.device == "gpu") else self._copy_to(on_gpu)


def dlpack_device(self: Array, /) -> tuple[int, int]:
    """DLPack's name for its device."""
    return GPU if self.device == "gpu" else HOST


def to_dlpack(
    self: Array,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule of its memory. Its elements are finished, whatever the stream."""
    wanted = dlpack_device(self) if dl_device is None else tuple(dl_device)
    moves = wanted != dlpack_device(self)
    if wanted not in (HOST, GPU) or (moves and copy is False):
        raise BufferError(f"the array is not on the DLPack device {wanted}")
    if wanted == HOST:
        return self._view().__dlpack__(max_version=max_version, copy=copy)
    is_copy = moves or bool(copy) or self._is_scalar
    is_versioned = max_version is not None and max_version[0] >= 1
    return _core.to_capsule(self._copy_to(True) if is_copy else self, is_versioned, is_copy)


def cuda_array_interface(self: Array) -> dict[str, Any]:
    """Where it lies on the GPU. Its elements are finished, so no stream is named."""
    if self.device != "gpu":
        raise AttributeError("only an array on the GPU has `__cuda_array_interface__`")
    return {
        "version": 3,
        "shape": self.shape,
        "typestr": self.dtype.str,
        "strides": None if has_order(self, "C") else self.strides,
        "data": (self._address() if self.size else 0, not self._is_writable),
        "stream": None,
    }
