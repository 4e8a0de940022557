"""`on`, `evaluate`, `explain`, `profile` and `strict`; threads, forks and signals."""

import concurrent.futures
import inspect
import os

import numpy as np
import pytest
from comparing import LAZY, assert_same, run_python

import breakeven as be


def stages(work):
    with be.profile() as profile:
        work()
    return [stage for line in profile.lines for stage in line.stages]


def test_work_is_lazy_until_it_is_evaluated_and_is_then_done_once():
    x, results = be.asarray(np.ones(LAZY)), {}
    assert stages(lambda: results.update(y=be.sin(x) * 2 + 1)) == []
    with be.on("cpu"):
        assert [stage[1:] for stage in stages(lambda: be.evaluate([results]))] == [(LAZY, "cpu")]
    be.wait()
    assert stages(lambda: np.asarray(results["y"])) == []


def test_a_placement_has_a_name():
    with pytest.raises(ValueError, match="'auto', 'cpu', 'gpu' or 'both'"), be.on("tpu"):
        pass


def test_explain_predicts_without_computing():
    y = be.sin(be.arange(2.0**32)).sum()
    with be.on("cpu"):
        here = be.explain(y)
    there = be.explain(y, gpu="h100")
    assert {stage["placement"] for stage in here.stages} == {"cpu"}
    assert there.all_gpu_seconds < there.all_cpu_seconds and "H100" in str(there)
    assert be.explain(be.ones(3).sum()).stages == []
    with pytest.raises(TypeError):
        be.explain("text")
    assert (
        "RTX 4090 (from published figures, not measured)" in be.explain(y, gpu="RTX 4090").machine
    )
    with pytest.raises(ValueError, match="rtx4090"):
        be.explain(y, gpu="no such card")


def test_a_profile_is_by_line():
    x = be.asarray(np.ones(LAZY))
    with be.profile() as profile:
        first = inspect.currentframe().f_lineno + 1
        y = be.sort(x * 2)
        be.evaluate(y)
        np.convolve(y[:3], y[:3])
    lines = {line.number - first: line for line in profile.lines if line.file == __file__}
    assert [name for name, *_ in lines[0].stages] == ["sort"] and lines[0].seconds > 0
    assert lines[2].fallbacks == profile.fallbacks == ["convolve"]
    assert "y = be.sort(x * 2)" in str(profile) and "convolve fell back" in str(profile)


def test_strict_is_for_its_block_and_its_thread():
    x = be.ones(2)
    with be.strict(), concurrent.futures.ThreadPoolExecutor() as pool:
        assert pool.submit(np.convolve, x, x).result().shape == (3,)
        with pytest.raises(be.FallbackError):
            np.convolve(x, x)
    assert np.convolve(x, x).shape == (3,)


@pytest.mark.parametrize("size", [16, LAZY], ids=["small", "lazy"])
def test_eight_threads_on_one_array(size):
    x, pending = be.zeros((8, size)), be.arange(size) * 2.0

    def work(row):
        for step in range(1, 16):
            x[row] += pending / 2
            x[row, 0] = step
            assert x[row].max() == (x * 1)[row, -1] == step * (size - 1)
            assert step % 5 or np.asarray(x)[row, 1] == step

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert_same(x[:, 1:], np.tile(np.arange(1.0, size) * 15, (8, 1)))


def test_nothing_is_printed_and_exports_may_outlive_the_interpreter():
    source = """
        import threading, warnings
        warnings.simplefilter("error")
        x = be.sin(be.arange(1e7))
        kept = [np.asarray(x), np.from_dlpack(x), x.__dlpack__(), memoryview(x), x + 1]
        ones = np.ones(10**6)
        kept += [kept, be.asarray(ones, copy=False) + 1, be.accelerate(np.exp)(ones)]
        def forever():
            while True:
                float((x + 1).sum())
        threading.Thread(target=forever, daemon=True).start()
        float(x.sum())
    """
    assert run_python(source) == ""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_fork_after_use():
    source = """
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x = be.arange(4e6) % 7
        total, pending = float(be.sort(x).sum()), x * 2
        def work(n):
            return be.sort(pending + n)[:2], float(pending.sum())
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print([(least.tolist(), twice / total) for least, twice in pool.map(work, [1, 2])])
        print(pending.max())
    """
    assert run_python(source) == "[([1.0, 1.0], 2.0), ([2.0, 2.0], 2.0)]\n12.0"


@pytest.mark.parametrize("call", ["float(endless(a))", "be.accelerate(endless)(a)"])
def test_ctrl_c_stops_a_computation(call):
    source = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        a = np.ones(3)
        def endless(a):
            return be.sin(be.arange(1e15)).sum() * a[0]
        # The timer's thread can run only if the computation lets go of the interpreter's lock.
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped", be.arange(1e6).max(), a)
    """
    assert run_python(source) == "stopped 999999.0 [1. 1. 1.]"
