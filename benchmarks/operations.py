"""Checks single operations against NumPy, and times them beside it.

One on 16 elements may take 3 times as long as NumPy's, and one on 65,536 or more 1.1 times.
"""

import functools
import math
import timeit
from typing import Any

import numpy as np
from comparing import Row, check, chosen, least_time, parser, report

import breakeven as be

SIZES = [16, 2**16, 2**20, 2**24]
#: Breakeven computes up to this many elements at once. It has to be asked for more.
SMALL = 16

#: Each operand has about `n` elements. Floats lie between 0 and 1, and `f32` has no 0.
OPERANDS = {
    "x": "random.random(n)",
    "y": "random.random(n)",
    "f32": "1 - random.random(n, np.float32)",
    "i64": "random.integers(0, 1000, n)",
    "i32": "random.integers(-10**9, 10**9, n, np.int32)",
    "i16": "random.integers(-1000, 1000, n, np.int16)",
    "u8": "random.integers(0, 256, n, np.uint8)",
    "mask": "random.random(n) < 0.5",
    "order": "random.permutation(n)",
    "square": "random.random((side, side))",
    "image": "random.integers(0, 256, (side, side), np.uint8)",
    "row": "random.random(side)",
    "tall": "random.random((n // 4, 4))",
    "table": "random.random((n // min(n // 2, 64), min(n // 2, 64)), np.float32)",
    "edges": "np.linspace(0, 1, side)",
    "matrix": "random.random((min(side, 1024), min(side, 1024)), np.float32)",
}

#: An operation that has no value writes to `x`.
OPERATIONS = """
x + y
x * 2.5
x / y
f32 * f32
i64 + 1
i64 // 7
u8 // 3
i64 << 2
i64 ** 3
i16 * i16
u8 + u8
-x
x ** 2
np.sqrt(x)
np.exp(x)
np.log(f32)
np.sin(x)
np.tanh(f32)
np.maximum(x, y)
np.fmax(x, y)
np.clip(x, 0.2, 0.8)
x < y
u8 > 100
mask & ~mask
np.isnan(x)
np.where(mask, x, y)
x.astype(np.float32)
u8.astype(np.float32)
x.astype(np.int64)
f32.astype(np.uint8)
x += y
x *= 1.0
x[1:] = y[:-1]
x[:] = 0.5
x[mask] = 0.5
x[order] = y
x[::2] + y[1::2]
x[::-1] + y
x[1:] - x[:-1]
square + square.T
square + row
square * row[:, None]
tall - tall[0]
row[:, None] * row
x.copy()
square.T.copy()
np.concatenate([x, y])
np.stack([x, y], axis=1)
np.roll(x, 3)
x.sum()
f32.sum()
i64.sum()
u8.sum()
mask.sum()
mask.any()
x.mean()
x.std()
x.max()
np.nanmax(x)
f32.min()
i16.max()
x.argmax()
f32.argmin()
mask.argmax()
square.sum(axis=0)
square.sum(axis=1)
square.max(axis=0)
square.max(axis=1)
square.argmin(axis=1)
image.max(axis=0)
tall.sum(axis=0)
tall.sum(axis=1)
table.mean(axis=1)
table.max(axis=0)
table.argmin(axis=1)
x.cumsum()
i64.cumsum()
square.cumsum(axis=0)
square.cumsum(axis=1)
tall.cumsum(axis=1)
np.sort(x)
np.sort(f32)
np.sort(i32)
np.sort(square, axis=1)
np.sort(table, axis=1)
np.argsort(x)
np.median(x)
np.unique(i64)
np.isin(i64, i16)
np.searchsorted(edges, x)
x[mask]
np.nonzero(mask)
x[order]
tall[order[::4] // 4]
np.bincount(i64)
np.bincount(i64, x)
np.histogram(x, 100, (0, 1))
x @ y
square @ row
row @ square
table.T @ table
matrix @ matrix
""".strip().splitlines()


@functools.cache
def operand(name: str, n: int) -> Any:
    random = np.random.default_rng(list(name.encode()))
    return eval(OPERANDS[name], {"np": np, "random": random, "n": n, "side": math.isqrt(n)})


def prepared(operation: str, n: int, module: Any) -> tuple[Any, timeit.Timer]:
    """The operation's result on NumPy or on Breakeven, and a timer of it."""
    names = [name for name in compile(operation, "", "exec").co_names if name in OPERANDS]
    arrays = [module.array(operand(name, n)) for name in names]
    be.evaluate(arrays)
    writes = "= " in operation
    statement = f"{operation}; result = x" if writes else f"result = {operation}"
    scope = {"np": module, "be": be, "arrays": arrays}
    setup = f"[{', '.join(names)}] = arrays"
    exec(f"{setup}; {statement}", scope)
    result = scope.pop("result")
    result = tuple(map(np.array, result)) if isinstance(result, tuple) else np.array(result)
    if module is be and n > SMALL:
        statement += "; be.evaluate(result); be.wait()"
    return result, timeit.Timer(f"{statement}; del result", setup, globals=scope)


def measure(operation: str, n: int, seconds: float) -> Row:
    name = f"{operation:38}{n:>12,}"
    (expected, numpy), (result, ours) = (prepared(operation, n, module) for module in (np, be))
    check(name, result, expected)
    own_time = least_time(ours, seconds)
    return Row(name, least_time(numpy, seconds), own_time, 3 if n <= SMALL else 1.1)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("-n", type=int, action="append", help="a size; may be repeated")
    given = options.parse_args()
    with be.on(given.on):
        report(
            functools.partial(measure, operation, n, given.seconds)
            for n in given.n or SIZES
            for operation in chosen(OPERATIONS, given.words)
        )


if __name__ == "__main__":
    main()
