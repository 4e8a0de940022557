"""The CPU's quicker loops for some values, beside the values for which it has to leave them."""

import numpy as np
import pytest
from comparing import LAZY, TYPES, assert_same, check_on_cpu

import breakeven as be

INTEGERS = [dtype for dtype in TYPES if "int" in dtype]
#: Too few for a shortcut, computed at once, and lazy.
SIZES = [20, 5003, LAZY + 1]


@pytest.fixture(autouse=True)
def on_the_cpu():
    with be.on("cpu"):
        yield


def edges(dtype):
    """The integers beside each power of two, of either sign."""
    near = {sign * (2**bit + by) for bit in range(65) for by in (-1, 0, 1) for sign in (1, -1)}
    limits = np.iinfo(dtype)
    return np.array(sorted(n for n in near if limits.min <= n <= limits.max), dtype)


def integers(dtype, size):
    random, limits = np.random.default_rng(size), np.iinfo(dtype)
    spread = random.integers(limits.min, limits.max, size, dtype, endpoint=True)
    return np.concatenate([edges(dtype), spread >> (np.arange(size) % 8).astype(dtype)])[:size]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_division_by_one_number(dtype):
    x = integers(dtype, 5003)
    own = be.asarray(x)
    for divisor in np.concatenate([edges(dtype), x[-100:]]):
        with np.errstate(all="ignore"):
            assert_same(divmod(own, divisor), divmod(x, divisor), str(divisor))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_shifts_and_powers_by_one_number(dtype):
    x = integers(dtype, 5003)
    for number in range(67):
        check_on_cpu(f"x << {number}  x >> {number}  x ** {number}", {"x": x})


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_second_operand_that_is_the_same_nearly_throughout(dtype, size):
    y = np.full(size, 5, dtype)
    y[[size // 2, size // 3 + 1]] = 3, 0
    table = """
        x // y  x % y  x << y  x >> y  x ** y  x // 7 + x % 7  x //= 3; x  x >>= 2; x  x[::-3] // 10
    """
    check_on_cpu(table, {"x": integers(dtype, size), "y": y})


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("source", ["float32", "float64"])
def test_floats_saturate_as_integers(source, dtype, size):
    whole, limits = edges("int64").astype(source), np.iinfo(dtype)
    values = np.concatenate([[0.75, -0.75, np.nan, np.inf, -np.inf], whole, whole + 0.5])
    values = values.astype(source)
    wanted = [0 if x != x else int(min(max(x, limits.min), limits.max)) for x in values.tolist()]
    wanted = np.array(wanted, dtype)
    for picked in (slice(None), (values > limits.min) & (values < min(limits.max, 2**40))):
        got = be.asarray(np.resize(values[picked], size)).astype(dtype)
        assert_same(got, np.resize(wanted[picked], size))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_choices_by_a_comparison(dtype, size):
    values = np.array([0.0, -0.0, 1, -1, np.inf, np.nan], dtype)
    x, y = np.random.default_rng(1).choice(values, (2, size))
    choices = [f"np.where(x {test} y, x + 5, y)" for test in ("<", "<=", ">", ">=", "==", "!=")]
    table = """
        np.where(np.isnan(x), y, x)  np.fmax(x, y)  np.fmin(x, 0.5)  np.where(x > 0, x, 0)
        np.nan_to_num(x)  np.nanmax(x)  m = x < y; np.where(m, x, y) + m  x[x < y] = 3; x
        x[:] = np.where(x < y, y, x); x  np.where(x > 0, y.astype("f8"), 2).astype("f4")
        w = x[: len(x) // 10 * 10].reshape(-1, 10); m = w.max(axis=1); np.where(m > 0, m, -m)
        w = x[: len(x) // 10 * 10].reshape(-1, 10); np.where(w < w.max(1, keepdims=True), w, 7)
    """
    check_on_cpu("\n".join([*choices, table]), {"x": x, "y": y})


@pytest.mark.parametrize("size", [5003, 9 << 20])
def test_the_first_truth_of_a_mask(size):
    for places in ([], [0], [41, 42], [size // 2 + 7, size - 2], [size - 1]):
        mask = np.zeros(size, bool)
        mask[places] = True
        check_on_cpu(
            "x.argmax()  y.argmin()  x.argmin()  x[3:].argmax()  x[::-1].argmax()",
            {"x": mask, "y": ~mask},
        )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_searches_among_close_integers(dtype):
    limits, random = np.iinfo(dtype), np.random.default_rng(1)
    for least in (limits.min, limits.min // 2 + 20, limits.max - 100):
        close = np.arange(101, dtype=dtype) + np.array(least, dtype)
        x = np.concatenate([edges(dtype), random.choice(close, 70_000), close])
        table = """np.searchsorted(t, x)  np.searchsorted(t, x, "right")  np.isin(x, t)"""
        for among in (np.sort(random.choice(close, 60)), close, close[[50, 50]]):
            check_on_cpu(table, {"x": x, "t": among})


@pytest.mark.parametrize("size", [50_000, LAZY])
@pytest.mark.parametrize("columns", [3, 7, 100, 5000])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16"])
def test_extremes_down_columns_of_short_integers(dtype, columns, size):
    shape = (size // columns + 3, columns)
    if dtype == "bool":
        x = np.random.default_rng(1).random(shape) < 0.7 / shape[0]
    else:
        x = integers(dtype, shape[0] * columns).reshape(shape)
        x >>= (np.arange(columns) % 9).astype(dtype)
    table = """
        x.max(axis=0)  x.min(axis=0)  (~x).min(axis=0)  (~x).max(axis=0)  x.any(axis=0)
        (x == 0).all(axis=0)  x[1:, 1:].max(axis=0)  x.argmax(axis=0)  x.astype("i4").min(axis=0)
        x.astype("u4").max(axis=0)  np.maximum.accumulate(x, axis=0)
        x.any(axis=1)  (~x).all(axis=1)  x.any(keepdims=True)  x.argmin(keepdims=True)
        x[: len(x) // 3 * 3].reshape(3, -1, x.shape[1]).max(axis=1)
    """
    check_on_cpu(table, {"x": x})


@pytest.mark.parametrize("columns", [5, 16])
def test_slabs_that_share_a_factor(columns):
    x, y = np.random.default_rng(1).integers(-9, 10, (2, 300_007, columns)).astype(float)
    check_on_cpu(
        "x.T @ x  x.T @ y[:, 1:]  (x[:4, 0, None, None] * y).cumsum(axis=1)", {"x": x, "y": y}
    )


@pytest.mark.parametrize("shape", [(700, 23), (301, 290)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "int32", "int64"])
def test_products_whose_left_factor_is_a_view(dtype, shape):
    x, y = np.random.default_rng(1).integers(-9, 10, (2, *shape)).astype(dtype)
    table = """
        x.T @ x  x[3:, 2:].T @ y[3:]  x[:, 1:] @ y.T[1:]  x[::2, ::3] @ y[:, ::3].T  x[::-1].T @ y
        x[:, ::-1] @ y.T  np.broadcast_to(x[0], x.shape) @ y.T  np.pad(x, 1) @ np.pad(y, 1).T
        np.broadcast_to(x[:, :1], x.shape) @ y.T  (x + 1).T @ y
        c = np.stack([x, y]); c[:, :, 1:] @ c[:, :20, 1:].mT
    """
    check_on_cpu(table, {"x": x, "y": y})
