"""Seeded random programs give NumPy's results, and leave every array as NumPy does.

A program is written line by line while it runs on NumPy, so that each line fits the shapes so far.
Its numbers are small and whole, which makes every sum exact in any order.
"""

import os
import random

import numpy as np
import pytest

import breakeven as be

#: `BREAKEVEN_PROGRAMS=5000` looks harder.
PROGRAMS = int(os.environ.get("BREAKEVEN_PROGRAMS", 100))
TYPES = ["float64", "float64", "float32", "int64", "int32", "int16", "uint8", "bool"]
SMALL = [(7,), (16,), (1,), (5, 6), (4, 4), (3, 1), (2, 3, 4), (0, 3), (40, 40)]
#: Work on up to 128 KiB is done at once, so these and their parts lie on both sides of that.
LARGE = [(16384,), (16390,), (70000,), (140000,), (130, 130), (200, 190), (3, 12000), (30, 32, 34)]
LARGE += [(530000,), (370, 360), (50, 52, 54)]


class Writer:
    def __init__(self, seed):
        self.random, self.seed = random.Random(seed), seed
        self.names, self.lines = {}, []

    def arguments(self):
        """Fresh arrays, the same each time. Some are views of others, or the very same."""
        choose, numbers = random.Random(self.seed), np.random.default_rng(self.seed)
        shape, dtype = choose.choice(LARGE if self.seed % 2 else SMALL), choose.choice(TYPES)
        a = numbers.integers(0, 9, shape).astype(dtype, choose.choice("CCF"))
        b = numbers.integers(0, 4, shape).astype(choose.choice([dtype, *TYPES]))
        other = numbers.integers(0, 9, choose.choice(SMALL + LARGE[:1])).astype(dtype)
        return [a, b, other], choose.choice(["a", "a[::-1]", "a[1:]", "b.T", "b[::2]", "c[:]"])

    def slice_of(self, length, count=None):
        step = self.random.choice([1, 1, 1, 1, -1, 2, -3])
        if count is None:
            count = self.random.choice([length, length - 1, length - 2, length // 2, 2, 1])
            count = max(0, min(count, length))
        step = step if (count - 1) * abs(step) < length else 1
        span = max(0, (count - 1) * abs(step) + 1)
        start = self.random.choice([0, length - span, self.random.randint(0, length - span)])
        if step > 0 or not count:
            return f"{start}:{start + span}:{abs(step)}"
        return f"{start + span - 1}:{start - 1 if start else ''}:{step}"

    def basic_key(self, shape):
        entries = [
            str(self.random.randrange(-n, n))
            if n and self.random.random() < 0.2
            else self.slice_of(n)
            for n in shape[: self.random.randint(1, 3)]
        ]
        return ", ".join([*entries, *self.random.choice([[], [], [], ["..."], ["None"]])]) or "..."

    def advanced_key(self, name):
        shape = self.names[name].shape
        count = self.random.choice([1, 3, shape[0]])

        def indices(axis):
            return f"(np.arange({count}) * 7 % {2 * shape[axis]} - {shape[axis]})"

        if 0 in shape:
            return f"{name} > 3"
        return self.random.choice(
            [
                f"{name} > 3",
                f"({self.array_of(shape)}) % 2 == 0",
                f"np.arange({shape[0]}) % 3 == 1",
                indices(0),
                f"..., {indices(-1)}",
                f"{indices(0)}, ..., {indices(-1)}",
                "[0, -1]",
            ]
        )

    def array_of(self, shape):
        """A view of some array that broadcasts to `shape`."""
        for name, array in self.random.sample(list(self.names.items()), len(self.names)):
            wanted = shape[len(shape) - array.ndim :]
            if 0 < array.ndim <= len(shape) and all(map(int.__le__, wanted, array.shape)):
                counts = [n if self.random.random() < 0.9 else min(n, 1) for n in wanted]
                return f"{name}[{', '.join(map(self.slice_of, array.shape, counts))}]"
        return f"np.ones({shape}, 'int16')"

    def values(self, shape):
        first, second = self.array_of(shape), self.array_of(shape)
        name = self.random.choice(list(self.names))
        return self.random.choice(
            [
                *[first] * 4,
                str(self.random.randint(0, 5)),
                f"{name}.max()",
                f"({first} + {second})",
                f"abs({first} * 2 - {second})",
                f"np.maximum({first}, {second})",
                f"np.where({first} > 2, {second}, 1)",
            ]
        )

    def statement(self):
        choice, new = self.random.choice, f"v{len(self.lines)}"
        x = choice([name for name, array in self.names.items() if array.ndim])
        array = self.names[x]
        shape, key, picks = array.shape, self.basic_key(array.shape), self.advanced_key(x)
        part, axis = eval(f"x[{key}]", {"x": array}).shape, self.random.randrange(array.ndim)
        picked = eval(f"{x}[{picks}]", {"np": np}, self.names).shape
        reduction = choice(["sum", "max", "min", "argmax", "argmin", "any", "all"])
        rows = f"for i in range(1, {min(shape[0], 24)})"
        return choice(
            [
                *[f"{new} = {x}[{key}]"] * 3,
                f"{new} = {x}.T",
                f"{new} = np.flip({x}, {axis})",
                f"{new} = {x}.copy().reshape(-1)",
                f"{new} = {x}[{picks}]",
                f"{new} = {x}.copy()",
                f"{new} = {x}.astype('{choice(TYPES[:5])}')",
                f"{new} = np.zeros_like({x})",
                f"{new} = np.zeros({shape}, '{choice(TYPES[:5])}')",
                *[f"{new} = {x} {choice('+-*<')} {self.values(shape)}"] * 3,
                f"{new} = {x}.{reduction}()",
                f"{new} = np.{reduction}({x}, axis={axis}, keepdims={choice([True, False])})",
                f"{new} = np.cumsum({x} > 2, axis={axis})",
                f"{new} = np.sort({x}, axis={axis})",
                f"{new} = np.roll({x}, {self.random.randint(-3, 3)}, {axis})",
                f"{new} = np.concatenate([{x}, {x}[::-1]], {axis})",
                *[f"{x}[{key}] = {self.values(part)}"] * 4,
                *[f"{x}[{key}] {choice('+-*')}= {self.values(part)}"] * 3,
                f"{x} {choice('+-')}= {self.values(shape)}",
                # NumPy does not look for an overlap under a mask.
                f"{x}[{picks}] = np.copy({self.values(picked)})",
                f"{x}[{picks}] += {self.values(picked)}",
                f"np.add({self.values(shape)}, {x}, out={x})",
                f"np.add.at({x}, ({picks}), 1)"
                if "..." not in picks and array.dtype != bool
                else f"{x}.fill(2)",
                f"{x}.sort({axis})",
                f"{rows}: {x}[i] = {x}[i - 1] + 1",
                f"{rows}: {x}[i, ...] += {x}[:i].max()",
                f"{new} = np.array([int({x}.flatten()[-1]), bool({x}.any())])",
                f"settle({x})",
            ]
        )

    def program(self):
        """The source of a function of four arrays, which returns all that it has named."""
        arguments, alias = self.arguments()
        self.names = dict(zip("abc", arguments, strict=True))
        self.names["d"] = eval(alias, self.names.copy())
        while len(self.lines) < 16:
            try:
                line = self.statement()
                exec(line, {"np": np, "settle": len}, self.names)
            except (TypeError, ValueError, IndexError, ZeroDivisionError):
                continue
            finally:
                self.names.pop("i", None)
            self.lines.append(line)
            # Beyond this, a cast or a sum of floats could be inexact.
            for name, array in self.names.items():
                if array.dtype.kind == "f" and ((array < 0) | (array > 99)).any():
                    self.lines.append(f"{name} %= 7")
                    exec(self.lines[-1], {}, self.names)
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"def program(a, b, c, d):\n{body}    return [{', '.join(self.names)}]\n"

    def run(self, source, numpy, place=lambda array: array, wrap=lambda function: function):
        scope = {"np": numpy, "settle": be.evaluate}
        exec(source, scope)
        arguments, alias = self.arguments()
        a, b, c = map(place, arguments)
        d = eval(alias)
        with be.strict():
            return [a, b, c, d, *wrap(scope["program"])(a, b, c, d)]


@pytest.mark.parametrize("way", ["arrays", "accelerate", "borrowed"])
@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program_agrees_with_numpy(seed, way):
    writer = Writer(seed)
    with np.errstate(all="ignore"):
        source = writer.program()
        wanted = writer.run(source, np)
    print(source, [(a.shape, a.dtype) for a in wanted[:4]], writer.arguments()[1])
    if way == "accelerate":
        got = writer.run(source, np, wrap=be.accelerate)
        assert all(isinstance(array, np.ndarray | np.generic) for array in got)
    else:
        got = writer.run(source, be, lambda array: be.asarray(array, copy=way == "arrays"))
    for name, ours, theirs in zip([*"abcd", *writer.names], got, wanted, strict=True):
        np.testing.assert_array_equal(np.asarray(ours), theirs, err_msg=name, strict=True)
