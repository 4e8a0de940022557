"""Runs NumPy programs from many threads on a GPU that another process nearly fills.

It checks every result against NumPy's, and prints how much memory is in use.
"""

import argparse
import contextlib
import itertools
import multiprocessing
import resource
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

import breakeven as be

THREADS = 16


def lowered(x: Any) -> Any:
    return x - x.min(axis=1, keepdims=True)


def running(x: Any) -> Any:
    return np.cumsum(np.sort(x[x < 100]))


def diffused(x: Any) -> Any:
    x = x.copy()
    for _ in range(10):
        x[1:-1] = (x[:-2] + 2 * x[1:-1] + x[2:]) // 4
    return x.sum(axis=0)


def counted(x: Any) -> Any:
    return np.bincount(x.ravel(), minlength=1000)


PROGRAMS: list[Callable[[Any], Any]] = [lowered, running, diffused, counted]


def hold(pipe: Connection) -> None:
    """Fills the GPU, frees 2 GiB, says so, and keeps the rest until the pipe closes."""
    held = []
    with contextlib.suppress(MemoryError):
        while True:
            held.append(be.asarray(be.arange(1 << 25), device="gpu"))
    del held[-8:]
    be.trim()
    pipe.send(len(held))
    pipe.poll(None)


def job(number: int, placement: str) -> str:
    """Runs the program that a number picks on up to 2^24 elements, and tells how that went."""
    random, program = np.random.default_rng(number), PROGRAMS[number % len(PROGRAMS)]
    x = random.integers(1000, size=(2 ** random.uniform(2, 12, size=2)).astype(int))
    try:
        with be.strict(), be.on(placement):
            result = be.accelerate(program)(x)
    except MemoryError:
        if placement == "auto":
            raise
        return "refused for lack of memory"
    np.testing.assert_array_equal(result, program(x), f"job {number} on {placement}")
    return "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=300)
    parser.add_argument("--without-gpu", action="store_true", help="soak the CPU alone")
    given = parser.parse_args()
    placements = ["auto", "cpu"] if given.without_gpu else ["auto", "gpu", "both"]
    ours, theirs = multiprocessing.Pipe()
    if not given.without_gpu:
        multiprocessing.get_context("spawn").Process(
            target=hold, args=[theirs], daemon=True
        ).start()
        theirs.close()
        print(f"Another process holds {ours.recv() / 4} GiB")

    numbers, outcomes, began = itertools.count(), Counter[str](), time.monotonic()

    def work(until: float) -> Counter[str]:
        due = itertools.takewhile(lambda _: time.monotonic() - began < until, numbers)
        return Counter(job(number, placements[number // 4 % len(placements)]) for number in due)

    with ThreadPoolExecutor(THREADS) as threads:
        for until in np.linspace(0, given.seconds, 11)[1:]:
            outcomes = sum(threads.map(work, [until] * THREADS), outcomes)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            print(
                f"{time.monotonic() - began:4.0f} s: {dict(outcomes)}; at most {peak} MiB resident"
            )


if __name__ == "__main__":
    main()
