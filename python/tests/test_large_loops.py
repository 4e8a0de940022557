"""The CPU's loops for broadcasts, products, extremes and joins, at lengths where they change."""

import numpy as np
import pytest
from comparing import LAZY, TYPES, assert_same, check_on_cpu

import breakeven as be

FLOATS = ["float32", "float64"]
LINES = [5, 8, 15, 16, 17, 32, 63, 64, 100, 256, 511, 1030, 4100, 9000]


def operands(dtype, line):
    """Matrices `x` and `y`, a row `u`, a column `c` and a cube. Their sums are exact."""
    random, rows = np.random.default_rng(line), LAZY // line + 3

    def numbers(*shape):
        least = 0 if np.dtype(dtype).kind in "ub" else -9
        return random.integers(least, 2 if dtype == "bool" else 10, shape).astype(dtype)

    return {
        "x": numbers(rows, line),
        "y": numbers(rows, line),
        "u": numbers(line),
        "c": numbers(rows),
        "cube": numbers(3, rows // 3, line),
    }


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("dtype", FLOATS)
def test_arithmetic_on_broadcasts(dtype, line):
    table = """
        x + u  u - x  x * c[:, None]  c[:, None] / (u + 20)  (x - u) ** 2  (c[:, None] - u) ** 2
        x[1:, 1:] - x[:-1, :-1]  x[::-2] * u  x[:, 1:] * 2  3 - x[:, :-1]  x[:, 2:] * x[:, 2:]
        cube - cube[0]  cube * cube[:, :1]  cube[:, 1:] + cube[:, :-1, :1]  cube[::-1, ::2] - u
        x[:, 1:] * (c[:, None] > 0)  x[:, 1:] * (2 * c[:, None] + 1)  (x + u) * (x + u)
        w = c[:, None] * 2; x[:, 1:] * w + w
        z = x.copy(); z[1:, 1:] = x[:-1, :-1] * c[1:, None] - u[1:]; z
        z = x.copy(); z[:, 2:-1] = x[:, 3:] + u[:-3]; z
        (x - u).max(axis=1)  (x * c[:, None] + u).sum()  (x[:, 1:] - u[1:]).cumsum(axis=1)
    """
    check_on_cpu(table, operands(dtype, line))


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_products_with_vectors(dtype, line):
    table = """
        x @ u  c @ x  x.T @ c  u @ x.T  x @ u[::-1]  x[1:, 1:] @ u[1:]  c[1:] @ x[1:, :-1]
        x @ y[0]  y[:, 0] @ x  (x + 1) @ u  (c - 1) @ (x + y)  cube @ u  cube[0, :, 0] @ cube
        x.ravel() @ y.ravel()  x.ravel()[1:] @ x.ravel()[1:]  x @ u.astype("f8")  c.astype("f8") @ x
        (x * y).sum(axis=1)  (x * x).sum(axis=1)  (x * c[:, None]).sum(axis=0)
        (cube * cube[:, :1, :1] * cube[:, :, :1]).sum(axis=0)
        (cube * (cube[:, :1, :1] * cube[:, :, :1])).sum(axis=(0, 1))
        ((c[:, None] == np.arange(3))[:, :, None] * x[:, None]).sum(axis=0)
        (np.ones_like(x) * c[:, None]).sum(axis=0)  np.ones_like(x) @ u  np.ones_like(x).sum(axis=1)
    """
    check_on_cpu(table, operands(dtype, line))


@pytest.mark.parametrize("terms", [2, 3, 4, 7, 16])
def test_distances_between_all_pairs(terms):
    table = (
        "((x[:, None] - y[:33]) ** 2).sum(axis=2)  ((x[:, None] - y[:32]) ** 2).sum(2).argmin(1)"
    )
    check_on_cpu(table, operands("float32", terms))


EXTREMES = """
    x.min(axis=1)  x.max(axis=1)  x.argmin(axis=1)  x.argmax(axis=1)  x[:, 1:].argmin(axis=1)
    x.min()  x.max()  x.argmin()  x.argmax()  x.ravel()[3:].argmax()  x.T.argmax(axis=0)
    x.max(axis=0)  x.argmin(axis=0)  x == x.max(axis=1, keepdims=True)
"""


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("dtype", TYPES)
def test_the_first_of_equal_extremes_is_found(dtype, line):
    check_on_cpu(EXTREMES, {"x": operands(dtype, line)["x"]})


@pytest.mark.parametrize("line", [8, 17, 100, 1030])
@pytest.mark.parametrize("dtype", FLOATS)
def test_extremes_at_every_place(dtype, line):
    x = np.random.default_rng(1).random((LAZY // line + line, line)).astype(dtype)
    for special in [-1, 2, np.inf, -np.inf, np.nan, -np.nan]:
        marked = x.copy()
        np.fill_diagonal(marked[-line:], special)
        check_on_cpu(EXTREMES, {"x": marked})


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", FLOATS)
def test_zeros_differ_as_extremes_but_not_in_their_places(dtype, sign):
    random = np.random.default_rng(2)
    x = (sign * random.choice([1, 0.0, -0.0], (LAZY // 40, 40), p=[0.9, 0.08, 0.02])).astype(dtype)
    check_on_cpu(EXTREMES, {"x": x})
    for axis in [None, 1]:
        least, greatest = (
            np.asarray(be.min(be.asarray(x), axis)),
            np.asarray(be.max(be.asarray(x), axis)),
        )
        assert (np.signbit(least) == np.signbit(x).any(axis)).all()
        assert (np.signbit(greatest) == np.signbit(x).all(axis)).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_bounds_that_are_numbers_act_as_arrays_of_them_do(dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    values = np.array([0.0, -0.0, tiny, -tiny, 1, -1, np.inf, -np.inf, np.nan], dtype)
    x = be.asarray(np.resize(values, LAZY + 5))

    def bits(array):
        return np.nan_to_num(np.asarray(array), nan=7).tobytes()

    for low in values:
        lows = be.asarray(np.full(x.shape, low))
        assert bits(be.maximum(x, low)) == bits(be.maximum(x, lows))
        assert bits(be.minimum(low, x)) == bits(be.minimum(x, lows))
        for high in values:
            highs = be.asarray(np.full(x.shape, high))
            assert bits(be.clip(x, low, high)) == bits(be.minimum(be.maximum(x, lows), highs))


@pytest.mark.parametrize("place", [0, 255, 511, 512, 40_000, 2**20, None])
def test_any_and_all_find_a_single_element(place):
    x = np.zeros(2**20 + 1, bool)
    if place is not None:
        x[place] = True
    table = "x.any()  x.all()  y.any()  y.all()  (~x).all()  f.any()  (f < 1).all()  x[::-1].any()"
    check_on_cpu(table, {"x": x, "y": ~x, "f": x.astype("float32")})


@pytest.mark.parametrize("line", [1, 3, 8, 17, 100, 1030, 9000])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_joins(dtype, line):
    table = """
        np.concatenate([x, y])  np.concatenate([x, y[:, 1:], x[:, :1]], axis=1)
        np.hstack([x, y + 1])
        np.concatenate([x[::-1], y[::2]])  np.concatenate([c[::-1], u, c[::3]] * 4)
        np.stack([x, y])  np.stack([x, y], axis=1)  np.stack([x, y, x * y], axis=2)
        np.stack([x, np.ones_like(x), y[::-1]], axis=2)  np.stack([x, y], axis=2).sum(axis=0)
        np.roll(x, 3)  np.roll(x, -1, 0)  np.roll(x, 2, 1) + y  np.roll(cube, (1, 2), (1, 2))
        np.pad(np.roll(x, 1, 1), 2)  np.roll(x, 1, 1)[1:, ::-1]  np.roll(x, 1, 1).max(axis=1)
        z = x.copy(); z[:, :2] = y[:, :2]; z[:, 1:] = x[:, :-1]; z
        z = x + 1; z[:, :1] = 5; z[:, 1:] = y[:, 1:]; z
    """
    check_on_cpu(table, operands(dtype, line))


@pytest.mark.parametrize("line", [31, 64, 100, 1030, 9000])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_transposes(dtype, line):
    table = """
        x.T.copy()  x.T.ravel()  x[::-1, ::-2].T.copy()  x.T + y.reshape(x.T.shape)
        cube.transpose(0, 2, 1).copy()  cube.T.copy()  (x.T * y.reshape(x.T.shape)).sum(axis=0)
        (y.reshape(x.T.shape) * x.T).sum(axis=1)  x.T.ravel().cumsum()  np.pad(x.T, 1).copy()
    """
    check_on_cpu(table, operands(dtype, line))


@pytest.mark.parametrize("place", [None, 0, 5000, 2**19, -1])
@pytest.mark.parametrize("rare", [3, 50, 70_000])
def test_a_count_of_many_keys_finds_a_rare_one(place, rare):
    random = np.random.default_rng(1)
    keys, weights = random.integers(0, 50, 2**20 + 3), random.integers(0, 9, 2**20 + 3) / 4
    if place is not None:
        keys[place] = rare
    table = "np.bincount(k)  np.bincount(k,w)  np.bincount(k,minlength=60)  np.bincount(k+1,w)"
    check_on_cpu(table, {"k": keys, "w": weights})
    keys[place or 77] = -1
    with pytest.raises(ValueError, match="negative"):
        be.bincount(be.asarray(keys))


@pytest.mark.parametrize(
    "then",
    [
        "np.bincount(k)",
        "np.bincount(k, minlength=60)",
        "np.bincount(k[::-2])",
        "np.bincount(k, w + 1)",
        "k.__setitem__(7, 49) or np.bincount(k)",
        "np.asarray(k).__setitem__(7, 49) or np.bincount(k)",
    ],
)
def test_counts_that_were_foreseen_serve_only_the_same_keys(then):
    random = np.random.default_rng(1)
    keys, weights = random.integers(0, 50, 2**20), random.integers(0, 9, 2**20) / 4

    def means(k, w):
        first = np.bincount(k, w) / np.bincount(k)
        return [first, np.bincount(k, w), eval(then, {"np": np, "k": k, "w": w})]

    expected = means(keys.copy(), weights)
    assert_same(means(be.asarray(keys.copy()), be.asarray(weights)), expected)
    assert_same(be.accelerate(means)(keys.copy(), weights), expected)


def test_foreseen_counts_notice_a_write_by_another_owner():
    keys = np.arange(2**20) % 50
    ours, weights = be.from_dlpack(keys), be.ones(2**20)
    for key in range(3):
        be.bincount(ours, weights)
        keys[49] = key
        assert_same(be.bincount(ours), np.bincount(keys))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(256, 255), (1031, 60), (33, 1900), (4001, 13)])
def test_a_tight_loop_gives_the_same_bits_as_one_call(dtype, shape):
    """Threads join in on short work only while it comes in quick succession."""
    random = np.random.default_rng(1)
    x, u, c = (be.asarray(random.random(each).astype(dtype)) for each in (shape, *shape[::-1]))
    flat = x.ravel()
    steps = [
        lambda: x @ u,
        lambda: c @ x,
        lambda: x.argmin(1),
        lambda: x.sum(1),
        lambda: flat @ flat,
    ]
    for step in steps:
        first, *later = [step() for _ in range(200)]
        assert all(np.array_equal(first, result) for result in later)
