"""Functions on elements that are no ufuncs in NumPy."""

import math
import operator
from typing import Any

import numpy as np

from . import _core
from ._core import FUNCTIONS, Array, Lacking, operand
from ._fallback import native

__all__ = [
    "allclose",
    "around",
    "array_equal",
    "clip",
    "divmod",
    "erf",
    "erfc",
    "imag",
    "isclose",
    "isneginf",
    "isposinf",
    "nan_to_num",
    "polyval",
    "real",
    "round",
    "select",
    "where",
]

_where = FUNCTIONS["where"]


@native(np.where)
def where(condition: Any, x1: Any = None, x2: Any = None, /) -> Any:
    """`x1` where the condition holds, and `x2` elsewhere. With neither, `nonzero`."""
    if x1 is None and x2 is None:
        return operand(condition).nonzero()
    if x1 is None or x2 is None:
        raise ValueError("it takes both choices or neither")
    return _where(condition, x1, x2)


@native(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    """The choice of the first condition that holds, or else the default."""
    if not len(condlist) or any(operand(condition).dtype != bool for condition in condlist):
        raise ValueError("the conditions are bools")
    types = [c if type(c) in (int, float) else operand(c).dtype for c in (*choicelist, default)]
    result = _core.copy(default, np.result_type(*types))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(condition, choice, result)
    return result


@native(np.clip)
def clip(
    x: Any, /, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Any:
    """The elements held between two bounds, either of which may be `None`."""
    low, high = a_min if min is None else min, a_max if max is None else max
    if low is not None and high is not None:
        return FUNCTIONS["clip"](x, low, high)
    x = operand(x)
    if low is None and high is None:
        return FUNCTIONS["positive"](x)
    limits: Any = np.iinfo(x.dtype) if x.dtype.kind in "iu" else None
    if limits and type(low) is int and low <= limits.min:
        return +x
    if limits and type(high) is int and high >= limits.max:
        return +x
    return FUNCTIONS["minimum"](x, high) if low is None else FUNCTIONS["maximum"](x, low)


@native(np.round, np.around)
def round(x: Any, /, decimals: int = 0) -> Any:
    """Rounded to so many decimal places, with ties to the even neighbour."""
    kind, decimals = operand(x).dtype.kind, operator.index(decimals)
    if kind == "b" or abs(decimals) > 22 or (kind != "f" and decimals < 0):
        raise Lacking
    if kind != "f":
        return FUNCTIONS["positive"](x)
    rint, scale = FUNCTIONS["rint"], 10.0 ** abs(decimals)
    if decimals == 0:
        return rint(x)
    up, down = FUNCTIONS["multiply"], FUNCTIONS["divide"]
    return down(rint(up(x, scale)), scale) if decimals > 0 else up(rint(down(x, scale)), scale)


around = round


@native(np.divmod)
def divmod(x1: Any, x2: Any, /) -> tuple[Array, Array]:
    """The quotient rounded down, and the remainder."""
    return FUNCTIONS["floor_divide"](x1, x2), FUNCTIONS["remainder"](x1, x2)


@native(np.real)
def real(x: Any, /) -> Array:
    """The real part, which is the array itself."""
    if type(x) is not Array:
        raise Lacking
    return x


@native(np.imag)
def imag(x: Any, /) -> Array:
    """The imaginary part, which is zero."""
    zeros = _core.zeros((), real.__wrapped__(x).dtype, x)  # type: ignore[attr-defined]
    return _core.as_result(zeros) if x._is_scalar else _core.read_only(zeros)


@native(np.isposinf)
def isposinf(x: Any) -> Any:
    """Whether it is positive infinity."""
    return FUNCTIONS["equal"](x, math.inf)


@native(np.isneginf)
def isneginf(x: Any) -> Any:
    """Whether it is negative infinity."""
    return FUNCTIONS["equal"](x, -math.inf)


@native(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    """With finite numbers in place of NaNs and infinities."""
    if not copy:
        raise Lacking
    x = operand(x)
    if x.dtype.kind != "f":
        return _core.as_result(_core.copy(x))
    most, cast = np.finfo(x.dtype).max, x.dtype.type
    result = _where(FUNCTIONS["isnan"](x), cast(nan), x)
    result = _where(x == math.inf, most if posinf is None else cast(posinf), result)
    return _where(x == -math.inf, -most if neginf is None else cast(neginf), result)


@native(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`."""
    a, b = operand(a), b if type(b) in (int, float) else operand(b) * 1.0
    close = ((abs(a - b * 1.0) <= atol + rtol * abs(b)) & FUNCTIONS["isfinite"](b)) | (a == b)
    return close | (FUNCTIONS["isnan"](a) & FUNCTIONS["isnan"](b)) if equal_nan else close


@native(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Whether all elements are close."""
    return bool(isclose(operand(a), b, rtol, atol, equal_nan).all())


@native(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether the shapes and all elements are equal."""
    first, second = operand(a1), operand(a2)
    if first.shape != second.shape:
        return False
    same = first == second
    return bool((same | ((first != first) & (second != second)) if equal_nan else same).all())


@native(np.polyval)
def polyval(p: Any, x: Any) -> Array:
    """The polynomial with these coefficients, the highest power's first."""
    x = operand(x)
    result = _core.zeros((), x.dtype, x)
    for coefficient in operand(p):
        result = result * x + coefficient
    return result


def erf(x: Any, /) -> Any:
    """The error function."""
    return FUNCTIONS["erf"](_as_float(x))


def erfc(x: Any, /) -> Any:
    """`1 - erf(x)`, which keeps its precision for large numbers."""
    return FUNCTIONS["erfc"](_as_float(x))


def _as_float(x: Any) -> Any:
    try:
        return FUNCTIONS["multiply"](x, 1.0)
    except Lacking:
        raise TypeError("the error function takes real numbers") from None
