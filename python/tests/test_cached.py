"""Single steps on arrays that fit the caches, and updates in place, which need no schedule."""

import operator

import numpy as np
import pytest
from comparing import LAZY, TYPES, assert_same, cases, ours, outcome

import breakeven as be

UPDATES = [operator.iadd, operator.isub, operator.imul, operator.itruediv]


def numbers(shape, dtype, seed=0):
    return (np.random.default_rng(seed).normal(size=shape) * 40).astype(np.int64).astype(dtype)


def pending(array):
    whole = be.concatenate([array.ravel(), np.zeros(LAZY, array.dtype)])
    return whole[: array.size].reshape(array.shape)


def stages(work):
    with be.profile() as profile:
        be.evaluate(work())
    return sum(len(line.stages) for line in profile.lines)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("size", [513, 2049, 65_536])
def test_a_whole_reduction_has_the_bits_of_a_lazy_one(dtype, size):
    x = numbers(size, dtype)
    kinds = [x, x / np.array(7, dtype), x * np.array(0, dtype), np.where(x > 90, np.nan, x)]
    for case in kinds if x.dtype.kind == "f" else [x, x.reshape(1, -1)]:
        for function in [be.sum, be.mean, be.min, be.max, be.argmin, be.argmax, be.any, be.all]:
            at_once = function(be.asarray(case))
            assert isinstance(at_once, np.generic)
            np.testing.assert_array_equal(at_once, np.asarray(function(pending(case))), strict=True)


def test_only_the_first_light_step_is_done_at_once():
    x = be.asarray(numbers(65_536, float))
    assert stages(lambda: x * 2) == 0
    assert stages(lambda: be.exp(x)) == 1
    assert stages(lambda: (x * 2 + 1) * x - 3) == 1
    assert_same((x * 2 + 1) * x - 3, (np.asarray(x) * 2 + 1) * np.asarray(x) - 3)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8", "uint16", "int32", "uint64"])
@pytest.mark.parametrize("shape", [(3, 5), (200, 301), (1100, 1201)])
def test_an_update_in_place_is_numpys(dtype, shape):
    theirs, other = numbers(shape, dtype), numbers(shape, dtype, 1) * 2 + 1
    ours = be.asarray(theirs)
    views = [np.s_[...], np.s_[1:, 2:], np.s_[::-2, ::3]]
    for update in UPDATES[: 4 if theirs.dtype.kind == "f" else 3]:
        for view in views:
            for operand in [other[view], other[view][0], other[view][:, :1], 3]:
                update(ours[view], be.asarray(operand) if np.ndim(operand) else operand)
                update(theirs[view], operand)
    np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)


@pytest.mark.parametrize("size", [12, 60_000, LAZY])
def test_an_update_in_place_spares_earlier_results_and_overlapping_operands(size):
    x = np.arange(size, dtype=float)
    ours = be.asarray(x)
    earlier = be.exp(-ours)
    ours += 1
    assert_same(earlier, np.exp(-x))

    theirs = x.copy()
    first, second = (be.asarray(part, copy=False) for part in (theirs[1:], theirs[:-1]))
    first += second
    assert_same(theirs[1:], x[1:] + x[:-1])


def test_a_large_copy_into_an_array_spares_earlier_results_and_its_source():
    x, y = np.arange(float(LAZY)), -np.arange(float(LAZY))
    target, source = be.asarray(x), be.asarray(y)
    earlier, snapshot = be.exp(-target), target.copy()
    target[1:] = source[:-1]
    source[:] = 7
    assert_same(target, np.concatenate([x[:1], y[:-1]]))
    assert_same(earlier, np.exp(-x))
    assert_same(snapshot, x)


def test_an_update_that_numpy_refuses_changes_nothing():
    x = be.asarray(np.arange(6, dtype=np.uint8))
    for operand, error in [(0.5, TypeError), (300, OverflowError), (be.asarray(x[:4]), ValueError)]:
        with pytest.raises(error):
            x += operand
    with pytest.raises(ValueError, match="broadcast"):
        x += be.asarray(np.ones((1, 6), np.uint8))
    assert x.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("line", [1, 3, 5, 9, 16, 33, 100, 256, 1030, 9000])
@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int32", "uint32", "int64", "float32", "float64"]
)
@pytest.mark.parametrize("size", [900, 60_000])
def test_axes_products_and_joins_have_the_bits_of_lazy_ones(dtype, line, size):
    table = """
        x.sum(axis=0)  x.sum(axis=1)  x.mean(axis=0)  x.mean(axis=1, keepdims=True)  x.max(axis=0)
        x.min(axis=1)  x.argmax(axis=1)  x.argmin(axis=0)  x.argmin()  x.max(keepdims=True)  x.min()
        x @ u  c @ x  x.ravel() @ y.ravel()  x[:1] @ u  x[:1].sum(axis=1)
        x[1:] @ y[0]  c[1:] @ x[1:]  x.T @ c  u @ x.T  np.count_nonzero(x > 0)  np.fmax(x, y)
        x[:2, :5].T @ c[:2]  u[:9] @ x[:2, :9].T  np.maximum.accumulate(x[:2, :9], 1)
        cube.sum(axis=0)  cube.sum(axis=1)  cube.min(axis=1)  cube.argmax(axis=2)  cube.mean(axis=2)
        np.concatenate([x, y[1:], x[:0]])  np.stack([x, y])  np.roll(x, 5)  np.roll(x, -1, 0)
    """
    random, rows = np.random.default_rng(line), size // line + 2
    shapes = {"x": (rows, line), "y": (rows, line), "u": line, "c": rows}
    arrays = {
        name: (random.normal(size=shape) * 2 ** random.uniform(0, 20, shape))
        for name, shape in (shapes | {"cube": (2, rows // 2, line)}).items()
    }
    if np.dtype(dtype).kind != "f":
        arrays = {name: array.astype("int64") for name, array in arrays.items()}
    arrays = {name: array.astype(dtype) for name, array in arrays.items()}
    for source in cases(table):
        at_once = np.asarray(outcome(source, be, ours(arrays))[0])
        lazy = outcome(source, be, {name: pending(array) for name, array in arrays.items()})[0]
        np.testing.assert_array_equal(at_once, np.asarray(lazy), source, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_adding_at_a_few_places_has_the_bits_of_the_general_way(dtype):
    x, places = numbers((7, 9), dtype), np.random.default_rng(0).integers(-7, 7, (2, 200))
    values = numbers(200, dtype, 1) * np.array(0.1 if x.dtype.kind == "f" else 1, dtype)
    at_once, lazy = be.asarray(x), pending(x)
    for target in at_once, lazy:
        be.add.at(target, tuple(places), values)
    np.testing.assert_array_equal(np.asarray(at_once), np.asarray(lazy), strict=True)
    np.add.at(x, tuple(places), values)
    assert_same(at_once, x)
