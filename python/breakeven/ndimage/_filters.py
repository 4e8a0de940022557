"""Linear filters, and those that take a neighbour of some rank."""

import functools
import math
import operator
from typing import Any

import numpy as np

from .. import _core
from .._core import Array, operand
from ._calling import axes_of, cells, delivered, each, native, reals, type_of

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "percentile_filter",
    "rank_filter",
    "uniform_filter",
    "uniform_filter1d",
]

_MOST_RADIUS = 2**23 - 1


@functools.lru_cache(maxsize=16)
def _bell(sigma: float, order: int, truncate: float, radius: Any) -> Any:
    """The weights of a Gaussian or of its derivative.

    They come from NumPy's `exp`, as SciPy's do: an integer result is truncated, so in a flat region
    their last bits decide it.
    """
    radius = int(truncate * sigma + 0.5) if radius is None else operator.index(radius)
    if order < 0 or not 0 <= radius <= _MOST_RADIUS:
        raise ValueError(f"there is no Gaussian of order {order} and radius {radius}")
    steps, variance = np.arange(radius, -radius - 1, -1), sigma * sigma
    heights = np.exp(-0.5 / variance * steps**2)
    if not order:
        return heights / heights.sum()
    factor = np.polynomial.Polynomial([1.0])
    for _ in range(order):
        factor = factor.deriv() - factor * np.polynomial.Polynomial([0, 1 / variance])
    return heights / heights.sum() * factor(steps)


@native
def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The weighted sum of the neighbours along one axis."""
    image = operand(input)
    how = mode, cval, type_of(output, image.dtype)
    return delivered(_core.correlate1d(image, reals(weights).tolist(), axis, origin, how), output)


@native
def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """The same with the weights reversed."""
    origin = len(weights) % 2 - 1 - origin
    return correlate1d(input, reals(weights)[::-1], axis, output, mode, cval, origin)


@native
def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """Blurs one axis by a Gaussian, or by its derivative of some `order`."""
    weights = _bell(float(sigma), order, truncate, radius)
    return correlate1d(input, weights, axis, output, mode, cval)


@native
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    """Blurs each axis in turn by a Gaussian, whose standard deviation is `sigma` samples."""
    image = given = operand(input)
    axes, dtype = axes_of(image, axes), type_of(output, image.dtype)
    settings = (each(it, len(axes)) for it in (sigma, order, mode, radius))
    for axis, width, derivative, border, reach in zip(axes, *settings, strict=True):
        if width > 1e-15:
            weights = _bell(float(width), derivative, truncate, reach).tolist()
            image = _core.correlate1d(image, weights, axis, 0, (border, cval, dtype))
    return delivered(_core.copy(image, dtype) if image is given else image, output)


def _weighted(
    input: Any, weights: Any, output: Any, border: Any, origin: Any, axes: Any, mirrors: bool
) -> Any:
    image, weights = operand(input), reals(weights)
    box = cells(image, axes, weights.shape, None, origin)
    how = *border, type_of(output, image.dtype)
    return delivered(_core.correlate(image, weights.ravel().tolist(), box, mirrors, how), output)


@native
def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The sum of the neighbours, each times its weight."""
    return _weighted(input, weights, output, (mode, cval), origin, axes, False)


@native
def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The same with the weights reflected in their centre."""
    return _weighted(input, weights, output, (mode, cval), origin, axes, True)


def _separably(
    input: Any, rank: int | None, size: Any, output: Any, border: Any, origin: Any, axes: Any
) -> Any:
    """The mean, or the first or the last in order, along each axis in turn."""
    image = given = operand(input)
    axes, dtype = axes_of(image, axes), type_of(output, image.dtype)
    settings = (each(it, len(axes)) for it in (size, border[0], origin))
    for axis, length, mode, shift in zip(axes, *settings, strict=True):
        if length > 1:
            box = cells(image, axis, [int(length)], None, shift)
            place = rank and rank % int(length)
            image = _core.window_filter(image, place, box, (mode, border[1], dtype))
    return delivered(_core.copy(image, dtype) if image is given else image, output)


def _ranked(
    input: Any, rank: Any, window: Any, output: Any, border: Any, origin: Any, axes: Any
) -> Any:
    """`rank` is given the number of neighbours, and `window` is a size and a footprint."""
    image, (size, footprint) = operand(input), window
    if footprint is not None:
        footprint = np.asarray(footprint, bool)
        size, count = footprint.shape, int(footprint.sum())
    elif size is None:
        raise ValueError("it takes a size or a footprint")
    else:
        size = each(size, len(axes_of(image, axes)))
        count = math.prod(map(operator.index, size))
    place = rank(count)
    if not -count <= place < count:
        raise ValueError(f"{count} neighbours have no rank {place}")
    if place % count in (0, count - 1) and count == math.prod(size):
        return _separably(image, -1 if place % count else 0, size, output, border, origin, axes)
    box, how = cells(image, axes, size, footprint, origin), (*border, type_of(output, image.dtype))
    return delivered(_core.window_filter(image, place % count, box, how), output)


@native
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The mean over a box."""
    return _separably(input, None, size, output, (mode, cval), origin, axes)


def _of_window(name: str, rank: Any, text: str) -> Any:
    def function(
        input: Any,
        size: Any = None,
        footprint: Any = None,
        output: Any = None,
        mode: Any = "reflect",
        cval: float = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Any:
        return _ranked(input, rank, (size, footprint), output, (mode, cval), origin, axes)

    function.__name__, function.__qualname__, function.__doc__ = name, name, text
    return native(function)


minimum_filter = _of_window("minimum_filter", lambda _: 0, "The least in a box or a footprint.")
maximum_filter = _of_window("maximum_filter", lambda _: -1, "The greatest in one.")
median_filter = _of_window("median_filter", lambda count: count // 2, "The middle one in order.")


def _of_line(name: str, rank: int | None, text: str) -> Any:
    def function(
        input: Any,
        size: int,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: float = 0.0,
        origin: int = 0,
    ) -> Array:
        if size < 1:
            raise ValueError(f"a size is at least 1, not {size}")
        return _separably(input, rank, size, output, (mode, cval), origin, axis)

    function.__name__, function.__qualname__, function.__doc__ = name, name, text
    return native(function)


uniform_filter1d = _of_line("uniform_filter1d", None, "The mean of `size` along one axis.")
minimum_filter1d = _of_line("minimum_filter1d", 0, "The least of `size` along one axis.")
maximum_filter1d = _of_line("maximum_filter1d", -1, "The greatest of `size` along one axis.")


@native
def rank_filter(
    input: Any,
    rank: int,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The neighbour that has `rank` others before it in ascending order."""
    place, window = operator.index(rank), (size, footprint)
    return _ranked(input, lambda _: place, window, output, (mode, cval), origin, axes)


@native
def percentile_filter(
    input: Any,
    percentile: float,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """The neighbour that has so many hundredths of all before it."""
    if not -100 <= percentile <= 100:
        raise ValueError(f"a percentile is from -100 to 100, not {percentile}")

    def rank(count: int) -> int:
        share = percentile + 100.0 if percentile < 0 else percentile
        return min(int(count * share / 100), count - 1)

    return _ranked(input, rank, (size, footprint), output, (mode, cval), origin, axes)
