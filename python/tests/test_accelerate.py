"""`accelerate` runs a function that is written for NumPy, and nobody can tell but by the time."""

import collections
import concurrent.futures
import operator
import threading

import numpy as np
import pytest
from comparing import LAZY, assert_same
from numpy import zeros

import breakeven as be

sizes = pytest.mark.parametrize("size", [12, LAZY], ids=["small", "lazy"])
Pair = collections.namedtuple("Pair", "first second")


def aliased(a, b):
    a += 1
    b[1:] *= a[: len(b) - 1]
    return a + 0, b.sum()


def filled_by_rows(a, b):
    table = np.zeros((20, len(a)))
    table[0] = a
    for row in range(1, 20):
        table[row, 1:] = table[row - 1, :-1] + row
    return table


def filled_by_elements(a, b):
    out, other = np.empty_like(a), zeros(len(a), int)
    out[:] = 0
    for i in range(1, min(len(a), 300)):
        out[i] = out[i - 1] / 2 + a[i]
        other[i] += int(a[i] > 3)
    return out, other


def converging(a, b):
    steps = 0
    while np.abs(a - 1).max() > 0.5:
        a[:] = (a + 1) / 2
        steps += 1
    return steps, a.mean(), float(a[-1])


def converting(a, b):
    assert isinstance(a, np.ndarray) and np.isscalar(a.sum())
    np.asarray(a)[0] = 7
    np.array(a)[1] = 8
    return np.linspace(0, 1, len(a)) * a, np.array([a.min(), a.max()])


def nested(a, b):
    return be.accelerate(aliased)(a, b)[0] * 2


PAIRS = {
    "apart": lambda a: (a, a.copy()),
    "same": lambda a: (a, a),
    "reversed": lambda a: (a, a[::-1]),
    "overlapping": lambda a: (a[2:], a[:-3]),
    "interleaved": lambda a: (a[::2], a[1::2]),
}


@sizes
@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize(
    "function", [aliased, filled_by_rows, filled_by_elements, converging, converting, nested]
)
def test_results_and_arguments_are_numpys(function, pair, size):
    theirs, own = np.arange(size, dtype=float), np.arange(size, dtype=float)
    wanted = function(*PAIRS[pair](theirs))
    with be.strict():
        got = be.accelerate(function)(*PAIRS[pair](own))
    assert_same([got, own], [wanted, theirs])
    assert be.Array not in map(type, got if type(got) is tuple else [got])


@sizes
def test_arguments_that_see_one_memory_as_two_types(size):
    def function(floats, bits):
        floats += 1
        return bits + 0

    a = np.zeros(size)
    assert_same(be.accelerate(function)(a, a.view("int64")), np.ones(size).view("int64"))


@sizes
def test_containers(size):
    @be.accelerate
    def step(state, pair, *, log):
        assert type(state["u"]) is type(pair.second[0]) is be.Array
        state["u"] += 1
        state["v"] = state["u"] * 2
        log.append(pair.first - 1)
        return {"same": state["u"], "pair": Pair(pair.first[1:], "text")}

    u, first = np.zeros(size), np.ones(size)
    state, log, inner = {"u": u}, [], [u]
    result = step(state, Pair(first, inner), log=log)
    assert state["u"] is result["same"] is inner[0] is u
    assert type(state["v"]) is type(log[0]) is np.ndarray
    assert_same([u, state["v"], log[0]], [first, first * 2, first * 0])
    assert np.shares_memory(result["pair"].first, first) and result["pair"].second == "text"


@sizes
def test_what_escapes_keeps_its_values(size):
    kept = []
    a = np.ones(size)
    be.accelerate(lambda a: kept.extend([a * 2, a[1:]]))(a)
    a[:] = 5
    kept[1][0] = 6
    assert (kept[0].max(), kept[1][1], a[1]) == (2, 5, 6)


@sizes
def test_an_exception_leaves_the_writes_before_it(size):
    @be.accelerate
    def failing(a):
        a += 1
        a[size] = 0

    a = np.zeros(size)
    with pytest.raises(IndexError) as error:
        failing(a)
    assert "a[size] = 0" in [str(entry.statement).strip() for entry in error.traceback]
    assert a.min() == 1 and type(np.zeros(1)) is type(zeros(1)) is np.ndarray


def test_what_is_not_borrowed():
    frozen, masked = np.ones(3), np.ma.masked_less([1.0, 2.0, 3.0], 2)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        be.accelerate(lambda a: a.fill(0))(frozen)
    assert be.accelerate(lambda a, b: (a * b).sum())(frozen, masked) == 5
    assert_same(be.accelerate(lambda a, z: a * z)(frozen, np.full(3, 1j)), np.full(3, 1j))
    assert type(be.accelerate(lambda a: a + 1)(be.ones(3))) is be.Array


def test_other_threads_keep_numpy():
    seen = []

    @be.accelerate
    def function():
        """Its own words."""
        thread = threading.Thread(target=lambda: seen.extend([np.zeros(1), zeros(1)]))
        thread.start()
        thread.join()
        return type(np.zeros(1))

    assert function() is be.Array and function.__doc__ == "Its own words."
    assert [*map(type, seen)] == [np.ndarray] * 2


def test_arguments_that_hold_themselves_or_are_nested_too_deeply():
    ring = [np.ones(3)]
    ring.append(ring)
    assert be.accelerate(lambda items: items[1][1][0].sum())(ring) == 3
    assert type(ring[0]) is np.ndarray
    deep = []
    for _ in range(100_000):
        deep = [deep]
    with pytest.raises(RecursionError, match="nested"):
        be.accelerate(len)(deep)


def test_counts_of_keys_that_have_changed_have_their_own_length():
    @be.accelerate
    def counts(keys):
        before = np.bincount(keys, np.ones(len(keys))), np.bincount(keys[:5])
        keys[-1] = 20
        return *before, np.bincount(keys)

    assert [len(each) for each in counts(np.arange(LAZY) % 10)] == [10, 5, 21]


def test_threads_may_pass_one_dict_of_arrays():
    weights = np.ones(LAZY)
    shared = {"weights": weights}
    work = be.accelerate(lambda given: (np.exp(given["weights"]), given["weights"]))
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        for results in threads.map(work, [shared] * 40):
            assert [type(result) for result in results] == [np.ndarray] * 2
    assert shared["weights"] is weights


@sizes
@pytest.mark.parametrize("step", [1, 2])
def test_any_byte_but_zero_is_true(size, step):
    mask = ((np.arange(size) % 3 == 0) * 255).astype(np.uint8).view(bool)[::step]
    x = np.arange(len(mask))

    def work(x, mask):
        return x[mask], np.sum(mask), ~mask

    wanted = work(x, mask.view(np.uint8) != 0)
    assert_same(be.accelerate(work)(x, mask), wanted)
    assert_same(work(be.asarray(x), be.asarray(mask, dtype=bool)), wanted)


def test_an_update_of_windows_that_overlap():
    x = np.zeros(9)
    be.accelerate(operator.iadd)(np.lib.stride_tricks.sliding_window_view(x, 3, writeable=True), 1)
    assert x.tolist() == [1] * 9
