"""Dask on our chunks beside Dask on NumPy's, with more data than the workers have memory.

Each side has a cluster of its own on this machine, and they take turns. Both read the same files.
"""

import argparse
import contextlib
import logging
import os
import pathlib
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from comparing import check, chosen
from dask.utils import format_bytes, parse_bytes
from distributed import Client

import breakeven as be

COLUMNS = 512


def formula(x: Any) -> Any:
    return (np.sin(x) ** 2 + np.exp(-x * x) * np.sqrt(abs(x) + 1)).sum()


def softmax(x: Any) -> Any:
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return (e / e.sum(axis=1, keepdims=True)).max(axis=0)


def standardize(x: Any) -> Any:
    """It needs each chunk again once it has seen all, so the workers spill them to disk."""
    return abs((x - x.mean(axis=0)) / x.std(axis=0)).max(axis=0)


def stencil(x: Any) -> Any:
    def laplacian(a: Any) -> Any:
        return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a

    return (x.map_overlap(laplacian, depth={0: 1}, boundary="none") ** 2).mean()


def labelled(x: Any) -> Any:
    values = xr.DataArray(x, dims=["time", "place"])
    return values.where(values > -0.5).std("time").data


PROGRAMS: dict[str, Callable[[Any], Any]] = {
    "sum": lambda x: x.sum(),
    "formula": formula,
    "softmax": softmax,
    "standardize": standardize,
    "stencil": stencil,
    "scan": lambda x: x.cumsum(axis=0).max(axis=0),
    "mask": lambda x: x[x > 0].mean(),
    "product": lambda x: x.T @ x[:, :16],
    "xarray": labelled,
}


def stored(folder: pathlib.Path, size: int, chunk: int) -> Any:
    """Random numbers in files, as a chunked array."""
    random, shape = np.random.default_rng(0), (chunk // 8 // COLUMNS, COLUMNS)
    files = [str(folder / f"{number}.npy") for number in range(size // chunk)]
    for file in files:
        np.save(file, random.uniform(-1, 1, shape))
    return da.concatenate([da.from_delayed(dask.delayed(np.load)(f), shape, float) for f in files])


def run(client: Any, result: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    value = np.asarray(client.compute(result, sync=True))
    return value, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only what has one of these in its name")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=parse_bytes, default="512MiB", help="of each worker")
    parser.add_argument("--data", type=parse_bytes, default="1.25GiB")
    parser.add_argument("--chunk", type=parse_bytes, default="16MiB")
    parser.add_argument("--rounds", type=int, default=3, help="how often to time each side")
    options = parser.parse_args()
    threads = max((os.cpu_count() or 1) // options.workers, 1)
    print(
        f"{format_bytes(options.data)} in chunks of {format_bytes(options.chunk)}, on "
        f"{options.workers} workers with {format_bytes(options.memory)} and {threads} threads each"
    )

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        theirs = stored(pathlib.Path(folder), options.data, options.chunk)
        sides = [
            (
                x,
                stack.enter_context(
                    Client(
                        n_workers=options.workers,
                        threads_per_worker=threads,
                        memory_limit=options.memory,
                        local_directory=folder,
                        host="127.0.0.1",
                        dashboard_address="127.0.0.1:0",
                        silence_logs=logging.ERROR,
                    )
                ),
            )
            for x in (theirs, theirs.map_blocks(be.asarray, copy=False))
        ]
        print(f"{'':12}{'NumPy, s':>24}{'Breakeven, s':>24}{'speed-up':>10}")
        for name in chosen(PROGRAMS, options.words):
            jobs = [(client, PROGRAMS[name](x)) for x, client in sides]
            wanted, got = (run(*job)[0] for job in jobs)
            check(name, got, wanted)
            rounds = [[run(*job)[1] for job in jobs] for _ in range(options.rounds)]
            times = list(zip(*rounds, strict=True))
            medians = [statistics.median(side) for side in times]
            cells = (
                f"{median:.2f} ({min(side):.2f} to {max(side):.2f})".rjust(24)
                for median, side in zip(medians, times, strict=True)
            )
            print(f"{name:12}{''.join(cells)}{medians[0] / medians[1]:10.2f}", flush=True)


if __name__ == "__main__":
    main()
