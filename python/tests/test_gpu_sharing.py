"""Sharing the GPU with CuPy, PyTorch, JAX and other processes. `pytest -m gpu` runs these."""

import gc
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import breakeven as be

pytestmark = pytest.mark.gpu

# Otherwise JAX takes most of the GPU's memory as it starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

#: So many passes over so many elements keep a GPU busy long after they have been queued.
PASSES, LONG = 100, 1 << 26


class OnlyInterface:
    """Hides all of an array but its `__cuda_array_interface__`."""

    def __init__(self, array):
        self.array = array

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__


class CuPy:
    def __init__(self):
        import cupy

        self.cupy = cupy
        self.upload, self.download = cupy.asarray, cupy.asnumpy
        self.from_dlpack, self.from_interface = cupy.from_dlpack, cupy.asarray

    def another_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def wait(self):
        self.cupy.cuda.Device().synchronize()


class PyTorch:
    def __init__(self):
        import torch

        self.torch = torch
        self.from_dlpack, self.wait = torch.from_dlpack, torch.cuda.synchronize

    def upload(self, array):
        return self.torch.tensor(array, device="cuda")

    def download(self, tensor):
        return tensor.cpu().numpy()

    def from_interface(self, owner):
        return self.torch.as_tensor(owner, device="cuda")

    def another_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())


@pytest.fixture(params=[CuPy, PyTorch])
def peer(request):
    """A library whose arrays can be written."""
    return request.param()


@pytest.fixture(params=["dlpack", "interface"])
def protocol(request):
    return request.param


def exported(ours, peer, protocol):
    if protocol == "dlpack":
        return peer.from_dlpack(ours)
    return peer.from_interface(OnlyInterface(ours))


def imported(theirs, protocol):
    if protocol == "dlpack":
        return be.from_dlpack(theirs)
    return be.asarray(OnlyInterface(theirs), copy=False)


def address(array):
    return array.__cuda_array_interface__["data"][0]


def matrix(dtype=np.float32):
    return np.arange(300 * 400).reshape(300, 400).astype(dtype)


VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "strided": lambda x: x[3::2, 5:-7:3],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_an_export_is_the_same_memory(peer, protocol, view):
    expected, base = matrix(), be.asarray(matrix(), device="gpu")
    ours = view(base)
    theirs = exported(ours, peer, protocol)
    assert address(theirs) == address(ours)
    assert_array_equal(peer.download(theirs), view(expected))

    earlier = base + 1
    theirs[1] = view(expected)[1] = -1
    assert_array_equal(np.asarray(base), expected)
    assert_array_equal(np.asarray(earlier), matrix() + 1)

    base *= 2
    assert_array_equal(peer.download(theirs), view(expected) * 2)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_an_import_is_the_same_memory(peer, protocol, view):
    expected, base = matrix(), peer.upload(matrix())
    theirs = view(base)
    ours = imported(theirs, protocol)
    assert ours.device == "gpu"
    assert_array_equal(np.asarray(ours + 1), view(expected) + 1)

    ours[1:] += ours[:-1]
    view(expected)[1:] += view(expected)[:-1]
    be.wait()
    assert_array_equal(peer.download(base), expected)

    theirs[0] = view(expected)[0] = -1
    peer.wait()
    assert_array_equal(np.asarray(ours), view(expected))
    assert address(ours) == address(theirs)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.float64])
def test_types_survive_a_round_trip(peer, protocol, dtype):
    theirs = exported(be.asarray(matrix(dtype), device="gpu"), peer, protocol)
    assert_array_equal(peer.download(theirs), matrix(dtype), strict=True)
    assert_array_equal(np.asarray(imported(theirs, protocol)), matrix(dtype), strict=True)


def test_negative_strides_go_both_ways(protocol):
    peer = CuPy()
    theirs = exported(be.asarray(matrix(), device="gpu")[::-1, ::-3], peer, protocol)
    assert_array_equal(peer.download(theirs), matrix()[::-1, ::-3])
    ours = imported(peer.upload(matrix())[::-2], "interface")
    assert_array_equal(np.asarray(ours + 1), matrix()[::-2] + 1)


def test_asarray_copies_unless_told_not_to(peer):
    theirs = peer.upload(matrix())
    ours = be.asarray(theirs)
    theirs[...] = 0
    assert ours.device == "gpu"
    assert_array_equal(np.asarray(ours), matrix())


def test_shared_memory_outlives_the_array_that_it_came_from(peer, protocol):
    theirs = exported(be.asarray(matrix(), device="gpu"), peer, protocol)
    ours = imported(peer.upload(matrix()), protocol)
    gc.collect()
    # These would get the memory if it had been freed.
    zeros = np.zeros_like(matrix())
    _others = [(be.asarray(zeros, device="gpu"), peer.upload(zeros)) for _ in range(4)]
    assert_array_equal(peer.download(theirs), matrix())
    assert_array_equal(np.asarray(ours), matrix())


def test_an_export_is_finished_for_a_consumer_on_another_stream(peer, protocol):
    stream, ours = peer.another_stream(), be.zeros(LONG, np.float32, device="gpu")
    for _ in range(PASSES):
        ours = ours + 1
        be.evaluate(ours)
    with stream:
        assert_array_equal(peer.download(exported(ours, peer, protocol)[-1000:]), PASSES)


def test_an_import_waits_for_a_producer_on_another_stream(peer, protocol):
    theirs = peer.upload(np.zeros(LONG, np.float32))
    peer.wait()
    with peer.another_stream():
        for _ in range(PASSES):
            theirs += 1
        ours = imported(theirs, protocol)
    assert float(ours[-1]) == PASSES
    assert float(ours.min()) == PASSES


def test_jax_takes_our_memory():
    import jax.numpy as jnp

    ours = be.asarray(matrix(), device="gpu") * 2
    theirs = jnp.from_dlpack(ours)
    assert theirs.unsafe_buffer_pointer() == address(ours)
    assert_array_equal(np.asarray(theirs), matrix() * 2)
    assert_array_equal(np.asarray(jnp.asarray(OnlyInterface(ours))), matrix() * 2)


def test_we_take_jaxs_memory(protocol):
    import jax.numpy as jnp

    theirs = jnp.asarray(matrix()) + 1
    ours = imported(theirs, protocol)
    assert_array_equal(np.asarray(ours * 2), (matrix() + 1) * 2)
    assert address(ours) == theirs.unsafe_buffer_pointer()


def assert_runs(script):
    """Runs it in a process of its own, which has to end well and in silence."""
    source = "import numpy as np\nimport breakeven as be\n" + textwrap.dedent(script)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.parametrize("has_context", [False, True])
def test_the_callers_context_stays_current(has_context):
    assert_runs(f"""
        import ctypes

        cuda, own, current = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        assert cuda.cuInit(0) == 0
        if {has_context}:
            assert cuda.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0

        def check():
            assert cuda.cuCtxGetCurrent(ctypes.byref(current)) == 0
            assert current.value == own.value

        x = be.asarray(np.arange(1 << 20), device="gpu")
        check()
        assert int(np.sort(x * 3)[-1]) == 3 * (x.size - 1)
        check()
        y = be.from_dlpack(x)
        capsule = y.__dlpack__()
        check()
        del x, y, capsule
        check()
        with be.on("both"):
            assert int((be.asarray(np.ones(1 << 22, int)) + 1).sum()) == 1 << 23
        check()
    """)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_shared_arrays_may_be_alive_at_exit(library):
    assert_runs(f"""
        import {library} as peer

        ours = be.arange(1 << 20, device="gpu")
        theirs = peer.from_dlpack(ours)
        again = be.from_dlpack(theirs + 1)
        untaken = (ours + 1).__dlpack__()
        cycle = [theirs, again]
        cycle.append(cycle)
        be.evaluate(again * 2)
    """)


def test_a_forked_child_computes_on_the_cpu():
    assert_runs("""
        import multiprocessing

        source = np.arange(1 << 20)
        placed, left = be.asarray(source, device="gpu"), be.asarray(source) * 2
        with be.on("gpu"):
            be.evaluate(left)

        def work():
            assert int((left + 1).sum()) == (source * 2 + 1).sum()
            assert np.array_equal(np.sort(be.asarray(source)[::-1]), source)
            try:
                be.asarray(source, device="gpu")
            except be.GpuError as error:
                assert "spawn" in str(error)
            else:
                raise AssertionError("the child reached the GPU")

        child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        child.start()
        child.join(30)
        assert child.exitcode == 0
        assert int((placed + left).sum()) == source.sum() * 3
    """)


def test_a_child_that_is_forked_during_an_early_upload_can_write_that_input():
    assert_runs("""
        import os, time, warnings

        warnings.simplefilter("ignore", DeprecationWarning)

        @be.accelerate
        def program(x, pause):
            if pause is not None:
                time.sleep(pause)
                if (child := os.fork()) == 0:
                    x[0] = 5
                    os._exit(int(x[0] != 5))
                assert os.waitpid(child, 0)[1] == 0
            return np.sort(x)[-1]

        with be.on("gpu"):
            for turn, pause in enumerate([None, None, 0, 2e-4, 4e-4, 8e-4]):
                assert program(np.arange(1 << 23) + turn, pause) == (1 << 23) - 1 + turn
    """)
