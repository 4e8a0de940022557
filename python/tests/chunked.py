"""What the tests of Dask share."""

import dask.array as da
import numpy as np
from comparing import assert_same

import breakeven as be


def numbers(rows, columns):
    """Matrices `x` and `y`, `holes` with NaNs, whole numbers `n`, and a vector `u`."""
    random = np.random.default_rng(rows)
    x, y = random.integers(-40, 90, (2, rows, columns)) / 8
    return {
        "x": x,
        "y": y.astype(np.float32),
        "holes": np.where(random.random(x.shape) < 0.1, np.nan, x),
        "n": random.integers(0, 9, x.shape, np.int32),
        "u": random.integers(1, 9, columns) / 4,
    }


def in_chunks(array):
    """Up to three along each axis, the last one shorter."""
    return da.from_array(array, chunks=[length * 2 // 5 + 1 for length in array.shape])


def assert_close(got, wanted, message=""):
    """As `assert_same`, for long sums of `float32`, in which NumPy's own drift."""
    wanted = np.asarray(wanted)
    if wanted.dtype.kind != "f":
        return assert_same(np.asarray(got), wanted, message)
    error = np.finfo(wanted.dtype).eps ** 0.5 / 8
    np.testing.assert_allclose(np.asarray(got), wanted, error, error, err_msg=message, strict=True)


def kinds_of_chunks(array):
    """The types of what its tasks return, which `compute` would join."""
    kinds = array.map_blocks(
        lambda chunk: np.full((1,) * chunk.ndim, type(chunk) is be.Array),
        chunks=(1,) * array.ndim,
        meta=np.empty((0,) * array.ndim, bool),
    )
    return {be.Array if is_ours else np.ndarray for is_ours in kinds.compute().flat}
