"""Questions about types, shapes and devices, none of which computes anything."""

from typing import Any

import numpy as np

from . import _core
from ._core import Array
from ._fallback import NATIVE

__all__ = [
    "can_cast",
    "finfo",
    "iinfo",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
    "may_share_memory",
    "ndim",
    "result_type",
    "shape",
    "size",
]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def _type_of(value: Any) -> Any:
    return value.dtype if isinstance(value, Array | np.ndarray) else value


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The type in which arrays, types and numbers meet."""
    return np.result_type(*map(_type_of, arrays_and_dtypes))


def can_cast(from_: Any, to: Any, /, casting: Any = "safe") -> bool:
    """Whether a type, or an array's, may be converted to another under a rule."""
    return np.can_cast(_type_of(from_), to, casting)


class finfo:
    """The limits of a float type, or of an array's, as Python's numbers."""

    def __init__(self, type: Any, /) -> None:
        self._limits = limits = np.finfo(_type_of(type))
        if limits.bits <= 64:
            self.eps, self.max, self.min = float(limits.eps), float(limits.max), float(limits.min)
            self.smallest_normal = float(limits.smallest_normal)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_limits"), name)

    def __repr__(self) -> str:
        return repr(self._limits)


def iinfo(type: Any, /) -> np.iinfo[Any]:
    """The limits of an integer type, or of an array's."""
    return np.iinfo(_type_of(type))


def shape(a: Any) -> tuple[int, ...]:
    """The length of each axis."""
    return a.shape if type(a) is Array else np.shape(a)


def ndim(a: Any) -> int:
    """The number of axes."""
    return a.ndim if type(a) is Array else np.ndim(a)


def size(a: Any, axis: Any = None) -> int:
    """The number of elements, in all or along an axis."""
    return np.size(np.broadcast_to(0, a.shape) if type(a) is Array else a, axis)


def isscalar(element: Any) -> bool:
    """Whether it is a single number, such as a sum, and no array."""
    return element._is_scalar if type(element) is Array else np.isscalar(element)


def iscomplexobj(x: Any) -> bool:
    """Whether its type is complex, which that of an `Array` never is."""
    return type(x) is not Array and np.iscomplexobj(x)


def isrealobj(x: Any) -> bool:
    """Whether its type is not complex."""
    return not iscomplexobj(x)


def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether two arrays could have elements in common."""
    if any(getattr(array, "device", None) == "gpu" for array in (a, b)):
        return type(a) is type(b) is Array and a._is_view_of(b)
    return np.may_share_memory(np.asarray(a), np.asarray(b))


NATIVE.update({getattr(np, name): globals()[name] for name in __all__})


class Inspection:
    """What the array API standard lets a program ask about this namespace."""

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard that are there."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        """Where a new array counts as being."""
        return "cpu"

    def devices(self) -> tuple[str, ...]:
        """Where an array can be put."""
        return ("cpu", "gpu") if _core.has_gpu() else ("cpu",)

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        """The type that each kind of number gets."""
        is_gpu(device)
        return dict(np.__array_namespace_info__().default_dtypes())

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        """The standard's types by name. Complex arrays are NumPy's, so the GPU has none."""
        every: Any = np.__array_namespace_info__().dtypes(kind=kind)
        on_gpu = is_gpu(device)
        return {name: dtype for name, dtype in every.items() if not on_gpu or dtype.kind != "c"}


def is_gpu(device: Any) -> bool:
    """Whether a `device=` argument names the GPU."""
    if device not in (None, "cpu", "gpu"):
        raise ValueError(f"a device is 'cpu' or 'gpu', not {device!r}")
    return device == "gpu"
