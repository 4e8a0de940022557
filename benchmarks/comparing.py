"""What the benchmarks share: checking, timing, and the report."""

import argparse
import math
import sys
import time
import timeit
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

#: A sample lasts at least this many seconds, so that the clock's own cost is lost in it.
SAMPLE = 1e-3


class Row(NamedTuple):
    name: str
    numpy: float
    ours: float
    #: How many times NumPy's time it may take.
    limit: float

    @property
    def excess(self) -> float:
        return self.ours / self.numpy / self.limit

    def __str__(self) -> str:
        times = f"{duration(self.numpy):>10}{duration(self.ours):>11}{self.ours / self.numpy:8.2f}"
        return f"{self.name:52}{times}{'  over ' + str(self.limit) if self.excess > 1 else ''}"


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="run only what has one of these in its name")
    parser.add_argument("--on", default="auto", choices=["auto", "cpu", "gpu", "both"])
    parser.add_argument("--seconds", type=float, default=0.1, help="how long to time each side")
    return parser


def chosen(names: Iterable[str], words: list[str]) -> list[str]:
    return [name for name in names if not words or any(word in name for word in words)]


def duration(seconds: float) -> str:
    scale, unit = (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.2f} {unit}"


def check(name: str, ours: Any, theirs: Any) -> None:
    """Integers must be equal. Floats may differ as sums in another order do."""
    if isinstance(theirs, tuple):
        for own, their in zip(ours, theirs, strict=True):
            check(name, own, their)
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if theirs.dtype.kind == "f":
        error = math.sqrt(np.finfo(theirs.dtype).eps) * float(np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(ours, theirs, 0, error, False, name, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, name, strict=True)


def wait_until_idle() -> None:
    """The threads of NumPy's BLAS spin for a tenth of a second after their work."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.01)
        if time.process_time() - start < 0.002:
            return


def least_time(timer: timeit.Timer, seconds: float) -> float:
    """Of one call, over at least three samples."""
    wait_until_idle()
    calls = math.ceil(SAMPLE / min(timer.repeat(2, 1)))
    samples = [timer.timeit(calls)]
    while len(samples) < 3 or sum(samples) < seconds:
        samples.append(timer.timeit(calls))
    return min(samples) / calls


def report(cases: Iterable[Callable[[], Row]]) -> None:
    """Prints each row as it is measured, and then the worst. Exits with 1 if any is wrong."""
    print(f"{'':52}{'NumPy':>10}{'Breakeven':>11}{'ratio':>8}")
    rows, wrong = [], 0
    for measure in cases:
        try:
            rows.append(measure())
            print(rows[-1], flush=True)
        except AssertionError as difference:
            wrong += 1
            print(f"WRONG: {difference}", flush=True)
    over = sorted((row for row in rows if row.excess > 1), key=lambda row: -row.excess)
    print(f"\n{len(over)} of {len(rows)} are over their limit", *over[:20], sep="\n")
    if wrong:
        sys.exit(f"{wrong} differ from NumPy")
