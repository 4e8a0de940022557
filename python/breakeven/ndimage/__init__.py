"""SciPy's `ndimage` on the CPU or the GPU, with its names, arguments and results.

What is not here, such as a spline of a higher order, runs on SciPy if that is installed.
"""

from typing import Any as _Any

from . import _calling
from ._filters import *
from ._interpolation import *
from ._measurements import *
from ._morphology import *


def __getattr__(name: str) -> _Any:
    """SciPy's other functions."""
    function = None if name.startswith("_") else _calling.on_scipy(name)
    if function is None:
        raise AttributeError(f"neither 'breakeven.ndimage' nor an installed SciPy has {name!r}")
    return function
