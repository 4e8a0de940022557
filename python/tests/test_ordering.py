"""Sorts, selections, scatters, counts, scans and products, at sizes where their loops change."""

import math

import numpy as np
import pytest
from comparing import TYPES

import breakeven as be


def numbers(dtype, shape, seed=0):
    """Any values of the type. Floats include both zeros, both infinities and NaNs."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    if dtype.kind != "f":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    special = random.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], shape)
    return np.where(random.random(shape) < 0.05, special, random.normal(size=shape)).astype(dtype)


def assert_equal(got, wanted):
    np.testing.assert_array_equal(np.asarray(got), wanted, strict=True)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64"])
@pytest.mark.parametrize("length", [513, 4099, 40_001, 300_007])
def test_a_vector_is_sorted(dtype, length):
    x = numbers(dtype, length)
    for data in (x, x[np.arange(length) % 3], np.sort(x)[::-1]):
        assert_equal(be.sort(be.asarray(data)), np.sort(data))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("length", [2, 7, 16, 33, 64, 100, 129, 1000, 4096, 4097])
def test_rows_are_sorted(dtype, length):
    x = numbers(dtype, (20_000 // length, length))
    assert_equal(be.sort(be.asarray(x), axis=1), np.sort(x, axis=1))
    assert_equal(be.sort(be.asarray(x.T), axis=0), np.sort(x.T, axis=0))
    assert_equal(be.argsort(be.asarray(x), axis=1), np.argsort(x, axis=1, stable=True))
    descending = -np.sort(-x, axis=1) if x.dtype.kind == "f" else np.sort(x, axis=1)[:, ::-1]
    assert_equal(be.sort(be.asarray(x), axis=1, descending=True), descending)


def test_sorted_rows_have_the_negative_zeros_first():
    x = np.tile([0.0, -0.0], (500, 4))
    assert_equal(be.signbit(be.sort(be.asarray(x), axis=1)), np.tile(np.arange(8) < 4, (500, 1)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
@pytest.mark.parametrize("length", [600, 4096, 4097, 70_001])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_a_mask_picks_and_sets(dtype, length, share):
    x, mask = numbers(dtype, length), np.random.default_rng(1).random(length) < share
    ours, our_mask = be.array(x), be.array(mask)
    assert_equal(ours[our_mask], x[mask])
    assert_equal(ours[1:][our_mask[:-1]], x[1:][mask[:-1]])
    assert_equal(be.flatnonzero(our_mask), np.flatnonzero(mask))
    ours[our_mask], x[mask] = 5, 5
    assert_equal(ours, x)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "int64"])
@pytest.mark.parametrize("index", ["int16", "int32", "uint32", "int64"])
@pytest.mark.parametrize("count", [20, 5000, 70_001])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2], np.s_[:30_000]])
def test_indices_pick_and_set(dtype, index, count, view):
    x, values = numbers(dtype, 60_000), numbers(dtype, 2 * count, 1)
    least = 0 if index == "uint32" else -30_000
    at = np.random.default_rng(2).integers(least, 30_000, count).astype(index)
    ours, our_values, our_at = be.array(x), be.array(values), be.array(at)
    assert_equal(ours[view][our_at], x[view][at])
    ours[view][our_at], x[view][at] = our_values[::2], values[::2]
    assert_equal(ours, x)
    ours[view][our_at[5:]], x[view][at[5:]] = 1, 1
    assert_equal(ours, x)


@pytest.mark.parametrize("bad", [50_000, -50_001, -(2**63), 2**63 - 1])
def test_an_index_out_of_range_changes_nothing(bad):
    x, at = be.array(np.zeros(50_000)), be.array(np.append(np.arange(20_000), bad))
    with pytest.raises(IndexError):
        x[at] = 1.0
    with pytest.raises(IndexError):
        x[at]
    assert not x.any()


def test_a_scatter_reads_old_values_and_leaves_earlier_results():
    order = np.random.default_rng(0).permutation(50_000)
    x, wanted = be.array(order), order.copy()
    earlier = x + 1
    x[be.array(order)], wanted[order] = 7 * be.array(order), 7 * order
    assert_equal(x, wanted)
    assert_equal(earlier, order + 1)
    x = be.array(order)
    x[x] = x
    assert_equal(x, np.arange(50_000))


@pytest.mark.parametrize("count", [1, 16, 500])
@pytest.mark.parametrize("spread", [1, 40, 1000])
@pytest.mark.parametrize("most", [5, 3000])
def test_a_few_weights_have_the_sums_that_many_would(count, spread, most):
    random = np.random.default_rng(count)
    bins = random.integers(0, most, count)
    weights = np.ldexp(numbers("float64", count), random.integers(-spread, spread, count))
    few = be.bincount(be.asarray(bins), be.asarray(weights))
    many = be.bincount(*(be.asarray(np.pad(part, (0, 100_000))) for part in (bins, weights)))
    assert_equal(few, np.asarray(many))
    assert_equal(be.signbit(few), np.asarray(be.signbit(many)))
    assert_equal(be.bincount(be.asarray(bins), minlength=9), np.bincount(bins, minlength=9))


@pytest.mark.parametrize("scale", [-1060, -1000, -30, 0, 900, 990])
def test_weighted_counts_are_exact_in_any_order(scale):
    random = np.random.default_rng(0)
    bins = random.integers(0, 50, 100_001)
    weights = np.ldexp(random.normal(size=len(bins)), scale + random.integers(-20, 20, len(bins)))
    sums = np.asarray(be.bincount(be.asarray(bins), be.asarray(weights)))
    assert_equal(be.bincount(be.asarray(bins)[::-1], be.asarray(weights)[::-1]), sums)
    exact = np.array([math.fsum(weights[bins == number]) for number in range(50)])
    np.testing.assert_array_max_ulp(sums, exact, 1)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [0, 1, 16, (20, 25)])
def test_the_distinct_among_a_few(dtype, shape):
    x = numbers(dtype, shape)
    assert_equal(be.unique(be.asarray(x)), np.unique(x))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("length", [513, 32_769, 100_003, 4_200_001])
def test_running_sums(dtype, length):
    x = np.random.default_rng(0).integers(0, 4, length).astype(dtype)
    assert_equal(be.cumsum(be.asarray(x)), np.cumsum(x))
    assert_equal(be.cumsum(be.asarray(x)[1:] * 2), np.cumsum(x[1:] * 2))


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
@pytest.mark.parametrize(
    ("batch", "m", "k", "n"),
    [
        ((), 7, 5, 40),
        ((), 97, 256, 128),
        ((), 13, 257, 530),
        ((), 1030, 600, 17),
        ((3,), 20, 9, 33),
    ],
)
def test_products_of_matrices(dtype, batch, m, k, n):
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, batch + shape).astype(dtype) for shape in [(m, k), (k, n)])
    assert_equal(be.asarray(a) @ be.asarray(b), a @ b)
    assert_equal(be.asarray(b).mT @ (be.asarray(a).mT + 1), b.mT @ (a.mT + 1))


def test_a_product_is_one_chain_in_order():
    # Each 1 is lost in the sum before it, as it would not be in a sum of its own.
    a = np.ones((50, 1000), np.float32)
    a[:, 0] = 2**24
    product = be.asarray(a) @ be.ones((1000, 50), np.float32)
    assert_equal(product, np.full((50, 50), 2**24, np.float32))


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
@pytest.mark.parametrize(
    "shape", [(9, 3), (9, 0), (700, 15), (700, 16), (700, 30, 11), (30, 40_000)]
)
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2, 1:], np.s_[:, ::2]])
def test_rows_are_picked_and_set(dtype, shape, view):
    x, random = numbers(dtype, shape), np.random.default_rng(3)
    ours, rows = be.array(x), len(x[view])
    for key in (random.integers(-rows, rows, (2, rows)), random.random(rows) < 0.5, np.arange(0)):
        assert_equal(ours[view][be.array(key)], x[view][key])
        ours[view][be.array(key)], x[view][key] = key.ndim, key.ndim
        assert_equal(ours, x)
