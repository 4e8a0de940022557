"""Runs a function that is written for NumPy on our arrays."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from . import _core
from ._namespace import lent
from ._rebinding import Rebinding, globals_of

__all__ = ["accelerate"]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def accelerate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Makes a NumPy function run on the CPU, the GPU or both, planned and fused as a whole.

    NumPy's arrays among its arguments, in lists, tuples and dicts too, are borrowed for the call.
    What it wrote to them is there when it returns, and the arrays that it returns are NumPy's.
    If an argument is Breakeven's array already, the results stay Breakeven's.
    """
    rebinding = Rebinding(globals_of(function))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if np.random.Generator in map(type, (*args, *kwargs.values())):
            args, kwargs = tuple(map(lent, args)), {key: lent(it) for key, it in kwargs.items()}
        with rebinding:
            return _core.call_with_loans(function, (args, kwargs))

    return call
