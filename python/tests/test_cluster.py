"""Our arrays on Dask's workers, which are processes on this machine."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from chunked import assert_close, in_chunks, kinds_of_chunks, numbers
from comparing import LAZY, assert_same, cases
from distributed import Client, LocalCluster, wait

import breakeven as be

linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's processes")


@contextlib.contextmanager
def cluster(folder, workers=2, threads=1, **options):
    options |= {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(folder)}
    with (
        # On a busy machine a worker may take longer to restart than the cluster would wait.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "120s"}),
        LocalCluster(n_workers=workers, threads_per_worker=threads, **options) as started,
        Client(started) as client,
    ):
        yield client


def variable(client, name):
    """Its value on each worker, by the worker's name, once that has met one of our arrays."""
    client.gather(client.scatter(be.arange(3), broadcast=True, hash=False))
    return dict(client.run(lambda dask_worker: (dask_worker.name, os.getenv(name))).values())


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def kill_a_worker(client):
    """Ends one with no warning, and waits for the one that takes its place."""
    before = client.run(os.getpid)
    os.kill(next(iter(before.values())), signal.SIGKILL)
    until(lambda: client.nthreads().keys() - before.keys())


class TestOneCluster:
    @pytest.fixture(scope="class")
    @staticmethod
    def client(tmp_path_factory):
        with cluster(tmp_path_factory.mktemp("cluster")) as client:
            yield client

    def test_a_worker_learns_of_us_from_a_chunk(self, client):
        assert not any(client.run(lambda: "breakeven" in sys.modules).values())
        x = be.sqrt(be.arange(LAZY))
        sent = client.scatter(x)
        doubled = client.submit(np.multiply, sent, 2)
        assert type(doubled.result()) is be.Array
        assert_same(doubled.result(), np.sqrt(np.arange(LAZY)) * 2)
        assert client.nbytes([doubled.key], summary=False) == {doubled.key: x.nbytes}

    @pytest.mark.parametrize(
        "source",
        cases(
            """np.exp(x / 9) - y.mean(axis=0)  x.std(axis=1)  da.nanmean(holes, axis=0)  x.argmax(0)
            x[3:-2:2, ::-1] + 1  x[[800, 0, 5]]  x.cumsum(axis=0)  x[x > 3]  x @ x.T
            x[:700] + x[:700].T  da.einsum('ij,ij->j', x, y)  x.rechunk((-1, 50), method='tasks')
            x.rechunk((-1, 50), method='p2p')
            xr.DataArray(holes).where(n > 1).cumsum('dim_0').mean('dim_1').data"""
        ),
    )
    def test_chunks_stay_ours(self, client, source):
        theirs = {name: in_chunks(array) for name, array in numbers(900, 700).items()}
        ours = {name: array.map_blocks(be.asarray) for name, array in theirs.items()}
        names = {"np": np, "da": da, "xr": xr}
        result = eval(source, names | ours).persist()
        assert kinds_of_chunks(result) == {be.Array}
        assert_close(result.compute(), eval(source, names | theirs).compute())

    def test_a_task_does_its_own_work(self, client):
        def is_computed(result):
            with be.profile() as profile:
                be.evaluate(result)
            return not any(line.stages for line in profile.lines)

        place = {"workers": next(iter(client.nthreads()))}
        result = client.submit(lambda: [be.sin(be.arange(LAZY) + n) for n in range(20)], **place)
        assert client.submit(is_computed, result, **place).result()

    def test_a_chunk_stays_where_it_was_received(self, client):
        def is_in_a_block_of_dasks(x):
            # Dask receives into NumPy's arrays, whose memory is traced as Breakeven's is not.
            import tracemalloc

            traced, _ = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            return traced >= x.nbytes

        first, second = client.nthreads()
        client.run(lambda: __import__("tracemalloc").start(), workers=[second])
        made = client.submit(be.linspace, 0, 1, 1 << 22, workers=first)
        assert client.submit(is_in_a_block_of_dasks, made, workers=second).result()

    @linux
    def test_a_worker_that_dies_loses_nothing(self, client):
        x = da.random.default_rng(1).random((16, LAZY // 4), chunks=(2, -1)).map_blocks(be.asarray)
        kept = np.sin(x).cumsum(axis=0).persist()
        before = kept.compute()
        assert all(client.has_what().values())
        kill_a_worker(client)
        assert kinds_of_chunks(kept) == {be.Array}
        assert np.asarray(kept.compute()).tobytes() == np.asarray(before).tobytes()


def counting(mebibytes):
    return da.arange(mebibytes << 17, chunks=1 << 20, dtype=float)


def spilled(client, x):
    wait(x, timeout=120)
    return sum(client.run(lambda dask_worker: len(dask_worker.data.slow)).values())


def test_more_data_than_memory(tmp_path):
    with cluster(tmp_path, workers=1, memory_limit="600MiB") as client:
        processes = client.run(os.getpid)
        x = (counting(904).map_blocks(be.asarray) * 2).persist()
        assert 0 < spilled(client, x) < x.npartitions
        assert kinds_of_chunks(x) == {be.Array}
        assert x.mean().compute() == pytest.approx(x.size - 1)
        assert client.run(os.getpid) == processes


def test_the_memory_of_freed_chunks_makes_room_for_others(tmp_path):
    with cluster(tmp_path, workers=1, memory_limit="1GiB") as client:
        ours = (counting(480).map_blocks(be.asarray) * 2).persist()
        wait(ours, timeout=120)
        client.cancel(ours)
        until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
        theirs = counting(400).persist()
        assert spilled(client, theirs) == 0


@linux
def test_each_worker_takes_a_gpu_and_its_heir_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,2")
    with cluster(tmp_path, workers=3) as client:
        before = variable(client, "CUDA_VISIBLE_DEVICES")
        assert sorted(before.values()) == ["2,4", "4,2", "4,2"]
        kill_a_worker(client)
        assert variable(client, "CUDA_VISIBLE_DEVICES") == before


@linux
@pytest.mark.parametrize(
    ("visible", "wanted"),
    [
        ([None] * 3, ["GPU-a,GPU-b", "GPU-b,GPU-a", "GPU-a,GPU-b"]),
        (["1,0", "0,1"], ["1,0", "0,1"]),
        (["0", None], ["0", "GPU-b,GPU-a"]),
        (["", "-1", "1,-1,0"], ["", "-1", "1"]),
    ],
)
def test_which_gpu_is_taken(visible, wanted, tmp_path, monkeypatch):
    from breakeven._integration import gpus

    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    taken = []
    for listed in visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed or "")
        if listed is None:
            monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        gpus.take_one(tmp_path)
        taken.append(os.environ["CUDA_VISIBLE_DEVICES"])
    assert taken == wanted


SCRIPT = """
import os, sys
import breakeven as be
from distributed import Client

def threads_started():
    before = len(os.listdir("/proc/self/task"))
    be.evaluate(be.sin(be.arange(1 << 23)))
    return len(os.listdir("/proc/self/task")) - before

if __name__ == "__main__":
    options = dict(host="127.0.0.1", dashboard_address=None, local_directory=sys.argv[1])
    with Client(n_workers=1, threads_per_worker=5, **options) as client:
        print(client.submit(threads_started).result())
"""


@linux
@pytest.mark.parametrize(("chosen", "wanted"), [(None, 5), ("9", 9)])
def test_a_scripts_worker_has_its_share_of_threads(chosen, wanted, tmp_path, monkeypatch):
    """The worker's process imports the script, and so Breakeven, before the worker is made."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("RAYON_NUM_THREADS", raising=False)
    if chosen:
        monkeypatch.setenv("RAYON_NUM_THREADS", chosen)
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert int(done.stdout) == wanted


def test_workers_that_are_threads_leave_the_process_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,2")
    monkeypatch.delenv("RAYON_NUM_THREADS", raising=False)
    with cluster(tmp_path, processes=False, protocol="tcp://") as client:
        assert variable(client, "RAYON_NUM_THREADS") == {0: None, 1: None}
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "4,2"
        assert (da.arange(10, chunks=3).map_blocks(be.asarray) ** 2).sum().compute() == 285
