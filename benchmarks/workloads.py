"""The work that `peers.py` gives to every library, written once.

Each function takes `xp`, the library's NumPy-like names, and then its arrays.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any
Shape = tuple[int, ...]
State = tuple[Array, ...]


class Data(NamedTuple):
    """Seeded random numbers, uniform from `low` up to `high`."""

    shape: Shape
    dtype: type = np.float32
    low: float = 0
    high: float = 1

    def make(self, seed: int, scale: float) -> Array:
        # Short axes count coordinates or features, and keep their lengths.
        shape = [max(math.ceil(side * scale), 256) if side > 256 else side for side in self.shape]
        fractions = np.random.default_rng(seed).random(shape)
        return (self.low + (self.high - self.low) * fractions).astype(self.dtype)


class Workload(NamedTuple):
    group: str
    function: Callable[..., Array]
    inputs: tuple[Data, ...]
    #: If more than one, it gives a `State` that replaces its first inputs. The result is the first.
    steps: int = 1
    #: Whether its shapes follow from those of its inputs, as a compiler needs.
    is_static: bool = True
    #: The share of the results that may differ from NumPy's.
    outliers: float = 0


WORKLOADS: dict[str, Workload] = {}


def program(*inputs: Data, **options: Any) -> Callable[[Any], Any]:
    def register(function: Callable[..., Array]) -> Callable[..., Array]:
        WORKLOADS[function.__name__] = Workload("programs", function, inputs, **options)
        return function

    return register


def doubles(low: float, high: float, n: int = 2**25) -> Data:
    return Data((n,), np.float64, low, high)


@program(doubles(5, 30), doubles(1, 100), doubles(0.25, 10))
def options(xp: Any, spot: Array, strike: Array, term: Array) -> Array:
    """Black and Scholes's price of a call, with Abramowitz and Stegun's normal distribution."""

    def chance(d: Array) -> Array:
        k, series = 1 / (1 + 0.2316419 * xp.abs(d)), 0.0
        for coefficient in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153):
            series = k * (coefficient + series)
        tail = series * xp.exp(-d * d / 2) / math.sqrt(2 * math.pi)
        return xp.where(d > 0, 1 - tail, tail)

    rate, spread = 0.02, 0.3 * xp.sqrt(term)
    d = (xp.log(spot / strike) + rate * term) / spread + spread / 2
    return spot * chance(d) - strike * xp.exp(-rate * term) * chance(d - spread)


@program(doubles(-1.5, 1.5), doubles(-3, 3))
def great_circles(xp: Any, north: Array, east: Array) -> Array:
    """Kilometres from one place to each of many."""
    across = math.cos(0.9) * xp.cos(north) * xp.sin((east - 0.2) / 2) ** 2
    return 12742 * xp.arcsin(xp.sqrt(xp.sin((north - 0.9) / 2) ** 2 + across))


@program(Data((2**16, 2048), low=-8, high=8))
def softmax(xp: Any, scores: Array) -> Array:
    weights = xp.exp(scores - xp.amax(scores, axis=1, keepdims=True))
    return weights / xp.sum(weights, axis=1, keepdims=True)


@program(Data((2**18, 512)))
def standardizing(xp: Any, table: Array) -> Array:
    return (table - xp.mean(table, axis=0)) / xp.std(table, axis=0)


@program(Data((32, 16)), Data((2**18, 16)), steps=5)
def k_means(xp: Any, centres: Array, points: Array) -> State:
    nearest = xp.argmin(xp.sum((points[:, None] - centres) ** 2, axis=2), axis=1)
    members = xp.astype(nearest[:, None] == xp.arange(len(centres)), xp.float32)
    totals = centres + xp.sum(members[:, :, None] * points[:, None], axis=0)
    return (totals / (1 + xp.sum(members, axis=0))[:, None],)


@program(Data((4096, 3)), Data((4096,)), steps=4)
def n_body(xp: Any, places: Array, masses: Array) -> State:
    """Each body moves a little way along the pull of all the others."""
    towards = places - places[:, None]
    squares = xp.sum(towards**2, axis=2) + 0.01
    pulls = masses / (squares * xp.sqrt(squares))
    return (places + 1e-6 * xp.sum(towards * pulls[:, :, None], axis=1),)


@program(Data((4096, 4096), np.float64), steps=40)
def heat(xp: Any, u: Array) -> State:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return (xp.with_interior(u, around / 4),)


WORKLOADS["heat_small"] = Workload("programs", heat, (Data((64, 64), np.float64),), 2000)


PLANE = Data((2048, 2048), low=-1.5)


# Rounding decides the fate of the points at the set's edge.
@program(*[PLANE._replace(low=0, high=0)] * 3, PLANE, PLANE, steps=100, outliers=0.01)
def mandelbrot(xp: Any, count: Array, x: Array, y: Array, real: Array, imaginary: Array) -> State:
    """The number of steps for which each point stays near."""
    is_near = x * x + y * y < 4
    moved_x, moved_y = x * x - y * y + real, 2 * x * y + imaginary
    return count + is_near, xp.where(is_near, moved_x, x), xp.where(is_near, moved_y, y)


@program(Data((512, 512, 512), np.int16, -1000, 1000))
def projected_gradient(xp: Any, scan: Array) -> Array:
    v = xp.astype(scan, xp.float32)
    corner = v[:-1, :-1, :-1]
    dz, dy, dx = v[1:, :-1, :-1] - corner, v[:-1, 1:, :-1] - corner, v[:-1, :-1, 1:] - corner
    return xp.amax(xp.sqrt(dx * dx + dy * dy + dz * dz), axis=0)


@program(doubles(-0.1, 1, 2**26), is_static=False)
def gini(xp: Any, incomes: Array) -> Array:
    held = xp.cumsum(xp.sort(incomes[incomes > 0]), axis=0)
    return 1 - 2 * xp.mean(held) / held[-1]


@program(Data((2**26,), np.int64, 0, 10_000), doubles(0, 1, 2**26), is_static=False)
def mean_by_group(xp: Any, groups: Array, values: Array) -> Array:
    counts = xp.astype(xp.bincount(groups), xp.float64)
    return xp.bincount(groups, weights=values) / (counts + 1e-9)


def add(group: str, name: str, function: Callable[..., Array], *inputs: Data) -> None:
    WORKLOADS[name] = Workload(group, function, inputs, is_static=name != "unique")


# The cases of `breakeven bench` that the manual holds against a Python library.
ANGLES = Data((2**28,), high=2 * math.pi)
add("cases", "saxpy", lambda xp, a, b: 2 * a + b, ANGLES, ANGLES)
add("cases", "sum", lambda xp, x: xp.sum(x), ANGLES)
add("cases", "trig_sum", lambda xp, x: xp.sum(xp.sin(x) ** 2 + xp.cos(x) ** 2), ANGLES)
add("cases", "sort", lambda xp, x: xp.sort(x), ANGLES)

SQUARE, SHORT_ROWS, LONG_ROWS = Data((2**13, 2**13)), Data((2**24, 4)), Data((4, 2**24))
add("axes", "sum_short_rows", lambda xp, x: xp.sum(x, axis=1), SHORT_ROWS)
add("axes", "sum_long_rows", lambda xp, x: xp.sum(x, axis=1), LONG_ROWS)
add("axes", "max_narrow_columns", lambda xp, x: xp.amax(x, axis=0), SHORT_ROWS)
add("axes", "sum_middle", lambda xp, x: xp.sum(x, axis=1), Data((512, 512, 256)))
add("axes", "argmin_rows", lambda xp, x: xp.argmin(x, axis=1), SQUARE)
add("axes", "add_transposed", lambda xp, a, b: a + b.T, SQUARE, SQUARE)
add("axes", "cumsum_rows", lambda xp, x: xp.cumsum(x, axis=1), SQUARE)
add("axes", "cumsum_columns", lambda xp, x: xp.cumsum(x, axis=0), SQUARE)
add("axes", "sort_rows", lambda xp, x: xp.sort(x), Data((2**16, 1024)))
add("axes", "top_100", lambda xp, x: xp.greatest(x, 100), Data((2**26,)))
add("axes", "unique", lambda xp, x: xp.unique(x), Data((2**26,), np.int32, 0, 2**20))
add("axes", "matvec", lambda xp, a, x: a @ x, SQUARE, Data((2**13,)))
add("axes", "matmul", lambda xp, a, b: a @ b, Data((4096, 4096)), Data((4096, 4096)))
