"""Bounds that are single numbers, and reversed operands, on arrays that are computed at once."""

import numpy as np
import pytest
from comparing import assert_same

import breakeven as be


@pytest.mark.parametrize("size", [1, 9, 1000, 60_001])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_number_bounds_as_an_array_of_it_does(dtype, size):
    tiny = np.finfo(dtype).smallest_subnormal
    values = np.array([0.0, -0.0, tiny, -tiny, 1, -1, np.inf, -np.inf, np.nan], dtype)
    x = be.asarray(np.resize(values, size))

    def bits(array):
        return np.nan_to_num(np.asarray(array), nan=7).tobytes()

    for low in values:
        lows = be.asarray(np.full(size, low))
        assert bits(be.maximum(x, low)) == bits(be.maximum(lows, x))
        assert bits(be.minimum(x, float(low))) == bits(be.minimum(lows, x))
        for high in values:
            wanted = be.minimum(np.full(size, high), be.maximum(lows, x))
            assert bits(be.clip(x, low, high)) == bits(wanted)
            assert bits(be.clip(x, float(low), float(high))) == bits(wanted)
            assert bits(be.clip(x, lows, high)) == bits(wanted)


@pytest.mark.parametrize("shape", [(7,), (8,), (16,), (17,), (60_001,), (5, 33), (300, 100)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arithmetic_with_a_reversed_operand(dtype, shape):
    x, y = np.random.default_rng(1).random((2, *shape)).astype(dtype)
    own, its = be.asarray(x), be.asarray(y)
    # Every other call goes from the last element to the first.
    for _ in range(2):
        assert_same(own[..., ::-1] - its, x[..., ::-1] - y)
    for _ in range(2):
        assert_same(own / its[..., ::-1], x / y[..., ::-1])
