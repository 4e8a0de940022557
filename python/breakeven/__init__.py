"""NumPy programs on the CPU, the GPU or both, whichever finishes first.

Put `@breakeven.accelerate` on a NumPy function, or use this module as NumPy: it has the array API
standard and NumPy's everyday names, and runs the rest on NumPy. `explain` and `profile` show where
the time goes.
"""

import sys as _sys
from typing import Any as _Any

import numpy as _np
from numpy import (
    bool,
    broadcast_shapes,
    complex64,
    complex128,
    e,
    float32,
    float64,
    inf,
    int8,
    int16,
    int32,
    int64,
    isdtype,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from . import _dtypes, _integration, _methods, _namespace, _ufuncs, ndimage
from ._accelerate import *
from ._control import *
from ._core import Array, GpuError, __version__
from ._creation import *
from ._dtypes import *
from ._elementwise import *
from ._fallback import FallbackError
from ._interchange import *
from ._namespace import ndarray
from ._products import *
from ._profile import *
from ._reductions import *
from ._searching import *
from ._shaping import *

__array_api_version__ = _dtypes.API_VERSIONS[-1]


def __array_namespace_info__() -> _dtypes.Inspection:
    """What the array API standard lets a program ask about this namespace."""
    return _dtypes.Inspection()


def __getattr__(name: str) -> _Any:
    """NumPy's other names."""
    if name.startswith("_") or not hasattr(_np, name):
        raise AttributeError(f"module 'breakeven' has no attribute {name!r}")
    return globals().setdefault(name, _namespace.adapted(getattr(_np, name)))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Each ufunc, under all the names that NumPy has for it.
globals().update(
    (name, _ufuncs.UFUNCS[original.__name__])
    for name, original in vars(_np).items()
    if isinstance(original, _np.ufunc) and original.__name__ in _ufuncs.UFUNCS
)
_methods.attach()
_sys.meta_path.append(_namespace.Submodules())
_integration.watch()

__all__ = [name for name in {*globals(), *_np.__all__} if not name.startswith("_")]
