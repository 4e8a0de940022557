"""Checks whole NumPy programs under `accelerate` against NumPy, and times them beside it."""

import functools
import math
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from comparing import Row, check, chosen, least_time, parser, report

import breakeven as be

Array = Any
Program = Callable[..., Any]

#: Each program, how many times NumPy's time it may take, and the shapes of its random arguments.
PROGRAMS: dict[str, tuple[Program, float, tuple[tuple[int, ...], ...]]] = {}


def program(*shapes: tuple[int, ...], limit: float = 1.1) -> Callable[[Program], Program]:
    def register(function: Program) -> Program:
        PROGRAMS[function.__name__] = function, limit, shapes
        return function

    return register


@program((1024, 1024))
def plate(source: Array) -> Array:
    """A heated plate with one hot, one cold and two insulated edges."""
    u = np.zeros(source.shape)
    for _ in range(30):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] = 0.25 * around + 0.01 * source[1:-1, 1:-1]
        u[0, :], u[-1, :] = 1, 0
        u[:, 0] = u[:, 1]
        u[:, -1] = u[:, -2]
    return u


@program((1024, 1024))
def wave(start: Array) -> Array:
    """Three arrays take turns as the past, the present and the future."""
    past, now, future = start.copy(), start.copy(), np.zeros_like(start)
    for _ in range(30):
        centre = now[1:-1, 1:-1]
        curve = now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:] - 4 * centre
        future[1:-1, 1:-1] = 2 * centre - past[1:-1, 1:-1] + 0.2 * curve
        past, now, future = now, future, past
    return now


@program((512, 512))
def jacobi(source: Array) -> Array:
    """Tests for convergence after each step."""
    u = np.zeros_like(source)
    while True:
        new = u.copy()
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        new[1:-1, 1:-1] = (around + source[1:-1, 1:-1]) / 5
        if np.abs(new - u).max() < 1e-6:
            return new
        u = new


@program((2**20,))
def conjugate_gradient(b: Array) -> Array:
    """Solves a tridiagonal system."""
    x, residual, direction = np.zeros_like(b), b.copy(), b.copy()
    norm = residual @ residual
    while norm > 1e-12:
        product = 2.5 * direction
        product[1:] -= direction[:-1]
        product[:-1] -= direction[1:]
        step = norm / (direction @ product)
        x += step * direction
        residual -= step * product
        norm, before = residual @ residual, norm
        direction = residual + norm / before * direction
    return x


@program((2048, 2048))
def power_iteration(matrix: Array) -> Array:
    vector = np.ones(len(matrix))
    for _ in range(20):
        vector = matrix @ vector
        vector /= np.sqrt(np.sum(vector**2))
    return vector


@program((2**16, 32), (2**16,))
def logistic_regression(features: Array, noise: Array) -> Array:
    labels, weights = features[:, 0] > noise, np.zeros(features.shape[1])
    for _ in range(20):
        chance = 1 / (1 + np.exp(-(features @ weights)))
        weights -= 0.5 * features.T @ (chance - labels) / len(labels)
    return weights


@program((256, 256))
def elimination(matrix: Array) -> Array:
    """Gaussian elimination with partial pivoting."""
    a = matrix.copy()
    for k in range(len(a) - 1):
        pivot = k + int(np.argmax(np.abs(a[k:, k])))
        a[[k, pivot]] = a[[pivot, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a


@program((1000, 1000), limit=3)
def rows(table: Array) -> Array:
    """A loop over rows, each of which needs the one before."""
    smooth = np.empty_like(table)
    smooth[0] = table[0]
    for i in range(1, len(table)):
        smooth[i] = 0.9 * smooth[i - 1] + 0.1 * (table[i] - table[i].mean())
    return smooth


@program((20_000,), limit=3)
def elements(signal: Array) -> Array:
    """A loop over single elements."""
    peak = np.zeros(len(signal))
    for i in range(1, len(signal)):
        peak[i] = signal[i] if signal[i] > peak[i - 1] else 0.99 * peak[i - 1]
    return peak


@program((3,), limit=3)
def lorenz(state: Array) -> Array:
    """Many steps on three numbers."""
    for _ in range(1000):
        x, y, z = state
        state = state + 0.002 * np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])
    return state


@program((2000, 3))
def pairwise_distances(points: Array) -> Array:
    return np.sqrt(((points[:, None] - points[None]) ** 2).sum(axis=-1))


@program((256, 256))
def shortest_paths(lengths: Array) -> Array:
    """Floyd and Warshall's algorithm."""
    for k in range(len(lengths)):
        lengths = np.minimum(lengths, lengths[:, k, None] + lengths[k])
    return lengths


@program((1024, 1024))
def life(noise: Array) -> Array:
    """Conway's game on a torus."""
    cells = (noise < 0.3).astype(np.uint8)
    for _ in range(20):
        column = cells + np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
        around = column + np.roll(column, 1, 1) + np.roll(column, -1, 1) - cells
        cells = ((around == 3) | (cells == 1) & (around == 2)).astype(np.uint8)
    return cells


@program((2**14, 250))
def drawdown(noise: Array) -> Array:
    """The mean of the worst loss along each of many random walks."""
    prices = np.exp(np.cumsum(0.02 * (noise - 0.5), axis=1))
    return np.mean(np.max(1 - prices / np.maximum.accumulate(prices, axis=1), axis=1))


@program((2**22,))
def outliers(samples: Array) -> Array:
    """Drops what lies far from the mean, several times."""
    samples = np.tan(3 * (samples - 0.5))
    for _ in range(5):
        samples = samples[np.abs(samples - samples.mean()) < 3 * samples.std()]
    return samples


def measure(name: str, scale: float, seconds: float) -> Row:
    function, limit, shapes = PROGRAMS[name]
    random = np.random.default_rng(1)
    # Short axes count coordinates or features, and keep their lengths.
    arguments = [
        random.random([math.ceil(side * scale) if side > 32 else side for side in shape])
        for shape in shapes
    ]
    numpy, ours = (functools.partial(f, *arguments) for f in (function, be.accelerate(function)))
    check(name, ours(), numpy())
    own_time = least_time(timeit.Timer(ours), seconds)
    return Row(name, least_time(timeit.Timer(numpy), seconds), own_time, limit)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--scale", type=float, default=1, help="multiplies the long axes")
    given = options.parse_args()
    with be.on(given.on):
        report(
            functools.partial(measure, name, given.scale, given.seconds)
            for name in chosen(PROGRAMS, given.words)
        )


if __name__ == "__main__":
    main()
