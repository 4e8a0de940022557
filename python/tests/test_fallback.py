"""What Breakeven lacks runs on NumPy, with NumPy's result."""

import math

import numpy as np
import pytest
from comparing import LAZY, assert_same, cases, copies, operands, ours, outcome, run_python

import breakeven as be

LACKING = """
np.linalg.solve(x @ x.T + 99 * np.eye(len(x)), y)  np.fft.rfft(u)  np.interp(u, np.sort(v), v)
np.convolve(u, v)  np.gcd(i, 6)  np.modf(x)  np.heaviside(x, 0.5, out=y)  np.modf(x, x, y)
np.maximum.at(u, i, 3)  np.add.reduceat(u, [0, 2])  np.subtract.reduce(x)  np.putmask(x, mask, 0)
np.place(x, mask, [1, 2])  np.put_along_axis(x, i[None], 7, 1)  u.partition(2); u[2]
x.byteswap(inplace=True).byteswap(inplace=True)  np.nan_to_num(x, copy=False)  x * 1j
x.astype('float16')  x.astype(str)  np.sin(mask)  x.sum(initial=1)
np.sum(x, 0, out=u.astype('float32'))  np.unique(x, axis=0)  np.pad(x, 1, 'mean')  x.view('int64')
x[1].view().fill(0)  np.delete(x, 1, 0)  np.cov(x[:3])  np.apply_along_axis(sum, 0, x)
np.lib.stride_tricks.sliding_window_view(u, 3).sum(1)  np.trim_zeros(u)
"""


@pytest.mark.parametrize("source", cases(LACKING))
def test_a_fallback(source):
    for arrays in [operands(), operands("float64", 130, 140)]:
        wanted, own = outcome(source, np, copies(arrays)), ours(arrays)
        pending = own["x"] + own["u"]
        with be.profile() as profile:
            got = outcome(source, be, own)
        assert_same([*got, pending], [*wanted, arrays["x"] + arrays["u"]])
        assert profile.fallbacks
        with be.strict(), pytest.raises(be.FallbackError, match="would run on NumPy"):
            outcome(source, be, ours(arrays))


def test_a_fallback_gives_our_arrays_back():
    x = be.arange(6.0)
    assert type(np.convolve(x, x)) is be.Array
    assert np.heaviside(x, 0, out=x) is x
    assert type(x * 1j) is type(be.array(["a"])) is type(be.zeros(2, complex)) is np.ndarray


@pytest.mark.parametrize(
    "source",
    cases("""
    np.random.RandomState(1).shuffle(x)  np.random.Generator(np.random.PCG64(1)).shuffle(x)
    np.random.default_rng(1).random(out=x)  np.random.default_rng(1).standard_normal(out=x)
    isinstance(numpy.random.default_rng(), np.random.Generator)
    """),
)
def test_a_generator_writes_our_array(source):
    assert_same(outcome(source, be, ours(operands())), outcome(source, np, operands()))


def test_a_generator_that_is_an_argument():
    def shuffled(x, first, *, second):
        first.shuffle(x)
        second.shuffle(x)
        return x

    def outcome_of(function):
        random = np.random.default_rng(1)
        return function(operands()["x"], random, second=random), random.random()

    assert_same(outcome_of(be.accelerate(shuffled)), outcome_of(shuffled))


def test_a_lazy_scalar_has_a_numbers_methods():
    most = (be.arange(LAZY) * 2 + 1).max()
    half = (be.arange(LAZY) / 2).max()
    assert (most.bit_count(), half.hex()) == ((2 * LAZY - 1).bit_count(), float(half).hex())
    assert math.trunc(half) == (LAZY - 1) // 2


def test_numpys_array_as_the_target():
    x, target = be.arange(3.0), np.ones(3)
    with be.strict():
        target += x
        assert np.multiply(x, target, out=target) is target
    target[1:] = target[1:] + x[:2]
    assert_same(target, np.array([0.0, 2, 7]))


def test_another_librarys_array_takes_over():
    class Other:
        def __array_ufunc__(self, ufunc, *args, **options):
            return ufunc.__name__

        def __array_function__(self, function, *args):
            return function.__name__

        def __radd__(self, other):
            return "radd"

    x = be.ones(2)
    assert [x + Other(), np.add(x, Other()), np.dot(x, Other())] == ["radd", "add", "dot"]


SCRIPT = """
import json
from {0}.linalg import norm
import {0} as np

random = np.random.default_rng(3)
points = np.array(random.normal(size=(200, 2)))
random.shuffle(points)
np.random.seed(1)
weights = np.random.rand(200)
grid = np.zeros((5, 5), dtype=np.int32)
for x, y in np.clip(points + 2, 0, 4).astype(int):
    grid[x, y] += 1
grid.flat[::6] = -1
line = np.polyfit(points[:, 0], points[:, 1], 1, w=weights)
print(grid, np.round(line, 6), f"{{norm(points):.6f}}")
print(np.r_[grid[0], 7], np.c_[line, line].shape)
print(isinstance(grid, np.ndarray), np.issubdtype(grid.dtype, np.integer), grid.flags.c_contiguous)
print(json.dumps([grid.tolist(), weights.max()]), {{grid.max(): "most"}})
print("ab" * grid.min(), sorted(grid[1]))
print(np.vectorize(lambda n: n % 3)(grid).sum(), np.ma.masked_less(grid, 0).mean())
print(np.array(["a", "b"]))
np.testing.assert_allclose(np.linalg.inv(np.eye(2) * 2), np.eye(2) / 2)
with np.errstate(all="ignore"), np.printoptions(precision=2):
    print(points[:2] / np.array([0, 3]), np.pi, np.float32(1.5) * grid[0])
    print(np.fromiter(range(3), float))
"""


def test_a_script_prints_the_same_with_breakeven_as_np():
    assert run_python(SCRIPT.format("breakeven")) == run_python(SCRIPT.format("numpy"))
