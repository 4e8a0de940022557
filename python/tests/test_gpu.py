"""Placements, and arrays on a real GPU. `pytest -m gpu` runs these."""

import concurrent.futures
import pickle
import time

import numpy as np
import pytest

import breakeven as be

pytestmark = pytest.mark.gpu

#: Past the size up to which work is done at once on the CPU, and no multiple of a tile.
LARGE = 1_000_003


def uniform(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).random(shape, dtype)


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def standardize(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def relax(x):
    for _ in range(5):
        x[1:-1, 1:-1] = (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) / 4
        x[0] = x[1]
    return x.sum()


def running_sum_of_the_largest(x):
    return np.cumsum(np.sort(x[x > 0.5]))


def tally(x):
    return np.bincount((np.sin(x).ravel() * 100).astype(np.int32))


@pytest.mark.parametrize("shape", [(5, 7), (1021, 1031)])
@pytest.mark.parametrize(
    "program", [softmax, standardize, relax, running_sum_of_the_largest, tally]
)
def test_every_placement_gives_the_same_bits(program, shape):
    def run(placement):
        x = uniform(*shape)
        with be.on(placement), be.strict():
            return be.accelerate(program)(x), x

    result, argument = run("cpu")
    np.testing.assert_allclose(result, program(uniform(*shape)), rtol=1e-3, atol=1e-4)
    for placement in ("gpu", "both", "auto"):
        other_result, other_argument = run(placement)
        assert_same_bits(other_result, result)
        assert_same_bits(other_argument, argument)

    x = be.asarray(uniform(*shape), device="gpu")
    assert_same_bits(be.accelerate(program)(x), result)
    assert_same_bits(x, argument)


@pytest.fixture(params=[6, 1200], ids=["small", "large"])
def pair(request):
    """A matrix of NumPy's, and a copy of it on the GPU."""
    theirs = uniform(request.param, request.param + 1)
    return theirs, be.asarray(theirs, device="gpu")


def test_what_comes_from_an_array_on_the_gpu_is_there_too(pair):
    theirs, ours = pair
    for function in (
        lambda x: x * 2 + 1,
        lambda x: x.T[::-2, 1:],
        lambda x: x.max(axis=0),
        lambda x: x[x > 0.5],
        lambda x: x[[2, 0, 2]],
        lambda x: x - theirs[0],
        np.zeros_like,
    ):
        result = function(ours)
        assert result.device == "gpu"
        assert_same_bits(result, function(theirs))


def test_writes_show_through_views_and_not_in_earlier_results(pair):
    def program(x):
        earlier, view = x + 1, x.T[::2]
        x[1:] += x[:-1]
        view[:, 1] = -1
        x[x > 1.5] = 0
        x[[0, 3], 2] = [7, 8]
        x[-1] = np.arange(x.shape[1])
        np.sqrt(abs(x[2]), out=x[3])
        return x, view, earlier

    theirs, ours = pair
    for actual, expected in zip(program(ours), program(theirs), strict=True):
        assert_same_bits(actual, expected)


def test_elements_are_read_and_written_one_by_one(pair):
    for x in pair:
        for column in range(1, 6):
            x[2, column] = x[2, column - 1] + x[-1, -column]
    theirs, ours = pair
    assert float(ours[2, 5]) == theirs[2, 5]
    assert ours[2, :6].tolist() == theirs[2, :6].tolist()
    assert_same_bits(ours, theirs)
    with pytest.raises(IndexError):
        ours[len(theirs), 0]


def test_a_fall_back_gives_an_array_on_the_gpu(pair):
    theirs, ours = pair
    with be.profile() as profile:
        inverse = np.linalg.inv(ours[:5, :5])
    assert profile.fallbacks == ["inv"]
    assert inverse.device == "gpu"
    assert_same_bits(inverse, np.linalg.inv(theirs[:5, :5]))


def test_a_fall_back_writes_in_place(pair):
    theirs, ours = pair
    with be.profile() as profile:
        ours[1].partition(3)
    theirs[1].partition(3)
    assert profile.fallbacks == ["partition"]
    assert_same_bits(ours, theirs)


def test_a_pickle_returns_to_the_gpu(pair):
    theirs, ours = pair
    restored = pickle.loads(pickle.dumps(ours[::2] * 3))
    assert restored.device == "gpu"
    assert_same_bits(restored, theirs[::2] * 3)


def test_moving_an_array_copies_it(pair):
    theirs, ours = pair
    assert ours.to_device("gpu") is ours
    on_host = ours.to_device("cpu")
    back = on_host.to_device("gpu")
    ours[0], on_host[1] = -1, -2
    assert (on_host.device, back.device) == ("cpu", "gpu")
    assert_same_bits(back, theirs)
    assert_same_bits(on_host[0], theirs[0])
    assert_same_bits(ours[1], theirs[1])
    with pytest.raises(ValueError, match="copy"):
        np.asarray(ours, copy=False)


def test_eight_threads_share_one_array():
    x = be.zeros((8, LARGE), np.int32, device="gpu")

    def count_in(row):
        for step in range(1, 11):
            x[row] += 1
            assert int(x[row].sum()) == step * LARGE
            assert int(x[row, -1]) == step
            assert step <= int(x.max()) <= 10

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(count_in, range(8), timeout=60))
    assert np.all(np.asarray(x) == 10)


def test_running_out_of_device_memory_is_a_memory_error_and_harms_nothing():
    x = be.ones(LARGE, np.float32, device="gpu")
    with pytest.raises(MemoryError):
        be.evaluate(x[:, None] * x[: LARGE // 8])
    assert float((x + 1).sum()) == 2 * LARGE


def test_trim_gives_idle_device_memory_back():
    import cupy

    x = be.ones(1 << 30, np.uint8, device="gpu") + 1
    be.evaluate(x)
    be.wait()
    del x
    before, _ = cupy.cuda.Device().mem_info
    be.trim()
    after, _ = cupy.cuda.Device().mem_info
    assert after - before >= 1 << 30


def test_a_profile_shows_transfers_and_compiles_by_line():
    source = uniform(LARGE)
    with be.profile() as profile:
        x = be.asarray(source, device="gpu")
        y = np.arctan(x) * np.cosh(x) - np.log1p(x) / (x + 2)
        be.evaluate(y)
        y.to_device("cpu")

    first = profile.lines[0].number
    uploading, computing, downloading = profile.lines
    assert [line.number - first for line in profile.lines] == [0, 1, 3]
    assert (uploading.uploaded_bytes, uploading.downloaded_bytes) == (source.nbytes, 0)
    assert (computing.uploaded_bytes, computing.downloaded_bytes) == (0, 0)
    assert (downloading.uploaded_bytes, downloading.downloaded_bytes) == (0, source.nbytes)
    assert [(length, place) for _, length, place in computing.stages] == [(LARGE, "gpu")]
    assert computing.compiles >= 1
    assert "np.arctan(x)" in repr(profile)


def test_borrowed_memory_is_read_again_by_each_program():
    source = np.zeros(LARGE, np.float32)
    x = be.asarray(source, copy=False)
    with be.on("gpu"):
        for value in range(6):
            source[:] = value
            assert float(x.sum()) == value * LARGE


@pytest.mark.parametrize(
    "write",
    [
        lambda x: None,
        lambda x: x.__setitem__((0, 0), 9),
        lambda x: x.__imul__(2),
        lambda x: np.fill_diagonal(x, 3),
        lambda x: np.asarray(x)[::2].fill(0.25),
    ],
)
@pytest.mark.parametrize("pause", [0, 0.002])
def test_an_input_that_is_uploaded_early_shows_each_calls_values_and_writes(write, pause):
    def program(x, y, writes):
        time.sleep(pause)
        if writes:
            write(x)
        return standardize(x) + standardize(y)

    x, y = uniform(1021, 1031), uniform(1021, 1031)[::-1].copy()
    for call in range(9):
        x[call] += call
        y[:, call] -= call
        with be.on("cpu"):
            expected = be.accelerate(program)(x.copy(), y, call % 3 == 2)
        with be.on("gpu"):
            assert_same_bits(be.accelerate(program)(x, y, call % 3 == 2), expected)
