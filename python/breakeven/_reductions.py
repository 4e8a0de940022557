"""Reductions and scans along axes."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._core import FUNCTIONS, Array, Lacking, along, operand
from ._fallback import native

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "average",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "gradient",
    "max",
    "mean",
    "median",
    "min",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "percentile",
    "prod",
    "ptp",
    "quantile",
    "std",
    "sum",
    "trapezoid",
    "var",
]


def _as(x: Array, dtype: Any) -> Array:
    return x if x.dtype == dtype else _core.as_result(_core.copy(x, dtype))


def _in_type(name: str, x: Any, axis: Any, dtype: Any, keepdims: bool, ddof: float = 0) -> Array:
    """The reduction or scan `name`, of the elements as `dtype` and in that type."""
    if dtype is None:
        return along(name, x, axis, keepdims, ddof)
    if np.dtype(dtype).kind != "f" and not name.endswith(("sum", "prod")):
        raise Lacking
    if name == "cumsum" and np.dtype(dtype).kind in "iu":
        name = "wrapping_cumsum"
    return _as(along(name, _as(operand(x), dtype), axis, keepdims, ddof), dtype)


def _define(
    name: str, doc: str, function: Callable[..., Array], *aliases: Any
) -> Callable[..., Any]:
    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return native(getattr(np, name), *aliases)(function)


def _total(name: str, doc: str, identity: int | None = None) -> Callable[..., Any]:
    def function(
        x: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
    ) -> Array:
        if where is not True:
            if identity is None or operand(where).dtype != bool:
                raise Lacking
            x = operand(x)
            mask = _core.broadcast_to(where, x.shape)
            x = FUNCTIONS["where"](mask, x, x.dtype.type(identity))
        return _in_type(name, x, axis, dtype, keepdims)

    return _define(name, doc, function)


def _plain(name: str, doc: str, *aliases: Any) -> Callable[..., Any]:
    def function(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Array:
        return along(name, x, axis, keepdims)

    return _define(name, doc, function, *aliases)


def _place(name: str, doc: str) -> Callable[..., Any]:
    def function(x: Any, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
        if isinstance(axis, tuple):
            raise TypeError("it takes one axis")
        places = along(name, x, axis, keepdims)
        if name.startswith("nan") and (places < 0).any():
            raise ValueError("all are NaN")
        return places

    return _define(name, doc, function)


def _spread(name: str, doc: str) -> Callable[..., Any]:
    def function(
        x: Any,
        /,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        correction: float = 0.0,
    ) -> Array:
        if ddof and correction:
            raise ValueError("`ddof` and `correction` are one")
        return _in_type(name, x, axis, dtype, keepdims, ddof or correction)

    return _define(name, doc, function)


sum = _total("sum", "The sum. Floats are added in float64, and rounded once.", 0)
prod = _total("prod", "The product.", 1)
mean = _total("mean", "The mean.")
nansum = _total("nansum", "The sum of the numbers that are not NaN.", 0)
nanprod = _total("nanprod", "The product of the numbers that are not NaN.", 1)
nanmean = _total("nanmean", "The mean of the numbers that are not NaN.")
min = amin = _plain("min", "The least element, or NaN if there is one.", np.amin)
max = amax = _plain("max", "The greatest element, or NaN if there is one.", np.amax)
nanmin = _plain("nanmin", "The least number that is not NaN.")
nanmax = _plain("nanmax", "The greatest number that is not NaN.")
any = _plain("any", "Whether any element is other than zero.")
all = _plain("all", "Whether all elements are other than zero.")
count_nonzero = _plain("count_nonzero", "How many elements are other than zero.")
argmin = _place("argmin", "The index of the first least element, or of the first NaN.")
argmax = _place("argmax", "The index of the first greatest element, or of the first NaN.")
nanargmin = _place("nanargmin", "The index of the first least number that is not NaN.")
nanargmax = _place("nanargmax", "The index of the first greatest number that is not NaN.")
var = _spread("var", "The mean squared deviation from the mean.")
std = _spread("std", "The standard deviation.")
nanvar = _spread("nanvar", "The variance of the numbers that are not NaN.")
nanstd = _spread("nanstd", "The standard deviation of the numbers that are not NaN.")


@native(np.median)
def median(x: Any, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The middle element, or the mean of the middle two."""
    return along("median", x, tuple(axis) if type(axis) is list else axis, keepdims)


@native(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The greatest element less the least."""
    return FUNCTIONS["subtract"](along("max", a, axis, keepdims), along("min", a, axis, keepdims))


@native(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Array:
    """The mean, with weights if they are given."""
    if weights is None:
        return along("mean", a, axis, keepdims)
    a, weights = operand(a), operand(weights)
    if weights.shape != a.shape:
        if not isinstance(axis, int) or weights.shape != (a.shape[axis],):
            raise TypeError("the weights do not fit")
        weights = _core.broadcast_to(weights[(..., *[None] * (~axis % a.ndim))], a.shape)
    dtype = np.result_type(a.dtype, weights.dtype, *[float][: a.dtype.kind != "f"])
    total = _in_type("sum", weights, axis, dtype, keepdims)
    if (total == 0).any():
        raise ZeroDivisionError
    return along("sum", _as(a, dtype) * weights, axis, keepdims) / total


def _quantiles(a: Any, q: Any, scale: int, axis: Any, method: str, keepdims: bool) -> Array:
    a, fractions = operand(a), np.asarray(q) / scale
    if method != "linear" or fractions.ndim > 1 or a.dtype == bool:
        raise Lacking
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError("a fraction is from 0 to 1")
    # Whole fractions pick elements, in their own type.
    if scale == 1 and np.asarray(q).dtype.kind != "f":
        raise Lacking
    found = _core.quantiles(a, fractions.ravel().tolist(), axis, keepdims)
    is_narrow = a.dtype == np.float32 and (type(q) in (int, float) or fractions.dtype == a.dtype)
    found = found if fractions.ndim else _core.as_result(found[0, ...])
    return _as(found, np.float32) if is_narrow else found


@native(np.quantile)
def quantile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    """The quantiles at fractions from 0 to 1."""
    return _quantiles(a, q, 1, axis, method, keepdims)


@native(np.percentile)
def percentile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    """The quantiles at percentages."""
    return _quantiles(a, q, 100, axis, method, keepdims)


def _scan(name: str, x: Any, axis: Any, dtype: Any) -> Array:
    if type(axis) is tuple:
        raise TypeError("it takes one axis")
    return _in_type(name, x, axis, dtype, False)


@native(np.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    """The running sum along an axis, or of all elements."""
    return _scan("cumsum", a, axis, dtype)


@native(np.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    """The running product along an axis, or of all elements."""
    return _scan("cumprod", a, axis, dtype)


def _nan_as(x: Any, identity: int) -> Array:
    x = operand(x)
    return FUNCTIONS["where"](x != x, identity, x) if x.dtype.kind == "f" else x


@native(np.nancumsum)
def nancumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    """The running sum of the numbers that are not NaN."""
    return _scan("cumsum", _nan_as(a, 0), axis, dtype)


@native(np.nancumprod)
def nancumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    """The running product of the numbers that are not NaN."""
    return _scan("cumprod", _nan_as(a, 1), axis, dtype)


def _cumulative(name: str, x: Any, axis: int | None, dtype: Any, initial: int | None) -> Array:
    if axis is None and operand(x).ndim > 1:
        raise ValueError("it needs an axis")
    running = _scan(name, x, axis, dtype)
    if initial is None:
        return running
    widths = [(0, 0)] * running.ndim
    widths[axis or 0] = (1, 0)
    return _core.pad(running, widths, "constant", initial)


@native(np.cumulative_sum)
def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running sum, which may start with 0."""
    return _cumulative("cumsum", x, axis, dtype, 0 if include_initial else None)


@native(np.cumulative_prod)
def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running product, which may start with 1."""
    return _cumulative("cumprod", x, axis, dtype, 1 if include_initial else None)


def _diff_on_numpy(*args: Any, **options: Any) -> Any:
    return np.diff(*args, **{key: value for key, value in options.items() if value is not None})


def _part(x: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return x[(*[slice(None)] * axis, slice(start, stop))]


@native(np.diff, otherwise=_diff_on_numpy)
def diff(x: Any, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    """The differences of neighbours along an axis, taken `n` times."""
    x = operand(x)
    if n == 0:
        return x
    axis = range(x.ndim)[axis]
    if prepend is not None or append is not None:
        end = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [operand(part) for part in (prepend, x, append) if part is not None]
        x = _core.concat([p if p.ndim else _core.broadcast_to(p, end) for p in parts], axis)
    if n == 1 and x.dtype != bool:
        return _part(x, axis, 1, None) - _part(x, axis, None, -1)
    return _core.diff(x, n, axis)


@native(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Central differences along each axis, and one-sided ones at its ends."""
    f = operand(f)
    axes = range(f.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, f.ndim)
    steps = spacings * len(axes) if len(spacings) == 1 else spacings or (1.0,) * len(axes)
    if edge_order != 1 or f.dtype == bool or builtins.any(np.ndim(step) for step in steps):
        raise Lacking
    f = f if f.dtype.kind == "f" else _as(f, float)
    slopes = []
    for own, step in zip(axes, steps, strict=True):
        if f.shape[own] < 2:
            raise ValueError("the axis is too short")
        slope = _core.zeros((), f.dtype, f)
        _part(slope, own, 1, -1)[...] = (_part(f, own, 2, None) - _part(f, own, None, -2)) / (
            2.0 * step
        )
        _part(slope, own, 0, 1)[...] = (_part(f, own, 1, 2) - _part(f, own, 0, 1)) / step
        _part(slope, own, -1, None)[...] = (_part(f, own, -1, None) - _part(f, own, -2, -1)) / step
        slopes.append(slope)
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@native(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    """The integral along an axis by the trapezoidal rule."""
    y = operand(y)
    axis = range(y.ndim)[axis]
    if x is not None:
        x = operand(x)
        dx = diff(x, axis=axis) if x.ndim > 1 else diff(x)[(..., *[None] * (y.ndim - 1 - axis))]
    return along("sum", dx * (_part(y, axis, 1, None) + _part(y, axis, None, -1)) / 2.0, axis)


def _norm(x: Any, ord: Any, axis: Any, keepdims: bool) -> Array:
    x = operand(x)
    x = x if x.dtype.kind == "f" else _as(x, float)
    if ord == 2 and x.ndim == 1 and axis is None and not keepdims:
        return FUNCTIONS["sqrt"](_core.matmul(x, x))
    if ord == 2:
        return FUNCTIONS["sqrt"](along("sum", x * x, axis, keepdims))
    if ord == 1:
        return along("sum", abs(x), axis, keepdims)
    if ord in (math.inf, -math.inf):
        return along("max" if ord > 0 else "min", abs(x), axis, keepdims)
    if ord == 0:
        return _as(along("count_nonzero", x, axis, keepdims), x.dtype)
    return along("sum", abs(x) ** float(ord), axis, keepdims) ** (1 / float(ord))


@native(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """A norm of vectors, or the Frobenius norm of matrices."""
    axes = operand(x).ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if (ord is None and (axis is None or axes in (1, 2))) or (ord == "fro" and axes == 2):
        return _norm(x, 2, axis, keepdims)
    if axes != 1 or isinstance(ord, str):
        raise Lacking
    return _norm(x, ord, axis, keepdims)


@native(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """The Frobenius norm of the last two axes."""
    if ord != "fro":
        raise Lacking
    return _norm(x, 2, (-2, -1), keepdims)


@native(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """A norm of the elements along some axes."""
    return _norm(x, ord, axis, keepdims)
