"""Times Breakeven beside NumPy, CuPy, JAX and PyTorch, after checking each against NumPy.

A way whose library is not installed, or that finds no GPU, is left out with a note.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from comparing import chosen, duration, wait_until_idle
from libraries import FROM_HOST, RESIDENT, with_numpy
from workloads import WORKLOADS, Array, Workload

WAYS = FROM_HOST | RESIDENT
OURS = ("auto", "cpu", "resident")
#: By how much of the greatest result floats may differ. NumPy's own long sums of `f32` need it.
TOLERANCE = {4: 2e-3, 8: 1e-9}


class Timing(NamedTuple):
    #: The median warm call.
    seconds: float
    #: With whatever it compiles.
    first_call: float
    verified: bool


def is_right(found: Array, expected: Array, outliers: float) -> bool:
    if found.shape != expected.shape:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    error = TOLERANCE[expected.itemsize] * np.abs(expected).max()
    return bool(np.mean(~(np.abs(found - expected) <= error)) <= outliers)


def timed(call: Callable[[], Array]) -> tuple[float, Array]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def measure(way: str, work: Workload, inputs: list[Array], expected: Array, limit: float) -> Timing:
    run, upload, download = WAYS[way](work)
    placed = [upload(array) for array in inputs] if way in RESIDENT else []

    def call() -> Array:
        return run(*placed) if way in RESIDENT else download(run(*map(upload, inputs)))

    wait_until_idle()
    first_call, result = timed(call)
    if not is_right(download(result) if way in RESIDENT else result, expected, work.outliers):
        return Timing(first_call, first_call, False)
    del result
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < limit:
        samples.append(timed(call)[0])
    return Timing(statistics.median(samples), first_call, True)


def verdict(timings: dict[str, Timing]) -> str:
    """Each of our ways against the fastest rival on data in the same place, and against `cpu`."""
    right = {way: timing.seconds for way, timing in timings.items() if timing.verified}
    lines = []
    for way in (way for way in OURS if way in right):
        peers = [it for it in right if it not in OURS and (it in RESIDENT) == (way in RESIDENT)]
        rivals = sorted(peers, key=right.__getitem__)[:1] + ["cpu"] * (
            way != "cpu" and "cpu" in right
        )
        if rivals:
            ratios = (
                f"{right[rival] / right[way]:.2f} times as fast as {rival}" for rival in rivals
            )
            lines.append(f"  {way} is {' and '.join(ratios)}\n")
    return "".join(lines)


def usable(way: str) -> bool:
    try:
        run, upload, _ = WAYS[way](WORKLOADS["sum"]._replace(is_static=False))
        run(upload(np.ones(1, np.float32)))
    except Exception as error:
        print(f"{way} is left out: {error}", file=sys.stderr)
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only what has one of these in its name or group"
    )
    parser.add_argument("--ways", default=",".join(WAYS), help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to time each way")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the long axes")
    parser.add_argument("--json", action="store_true", help="print a line for each measurement")
    given = parser.parse_args()
    if unknown := [way for way in given.ways.split(",") if way not in WAYS]:
        parser.error(f"there is no way {unknown[0]}; there are {', '.join(WAYS)}")
    titles = {f"{work.group}/{name}": work for name, work in WORKLOADS.items()}
    if not (names := chosen(titles, given.words)):
        parser.error(f"nothing has such a name; there are {', '.join(titles)}")

    ways, wrong = list(filter(usable, given.ways.split(","))), 0
    for name in names:
        work, timings = titles[name], {}
        inputs = [data.make(seed, given.scale) for seed, data in enumerate(work.inputs)]
        expected = np.asarray(with_numpy(work).run(*inputs))
        if not given.json:
            print(f"\n{name:28}{'median':>12}{'first call':>14}")
        for way in ways:
            timing = timings[way] = measure(way, work, inputs, expected, given.seconds)
            wrong += not timing.verified
            if given.json:
                line = json.dumps(
                    {"case": name, "way": way, "n": inputs[0].size} | timing._asdict()
                )
            elif timing.verified:
                line = f"  {way:26}{duration(timing.seconds):>12}{duration(timing.first_call):>14}"
            else:
                line = f"  {way:26}{'WRONG':>12}"
            print(line, flush=True)
        if not given.json:
            print(verdict(timings), end="")
    if wrong:
        sys.exit(f"{wrong} results differ from NumPy's")


if __name__ == "__main__":
    main()
