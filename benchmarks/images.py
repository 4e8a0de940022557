"""Times `breakeven.ndimage` beside SciPy and CuPy, after checking each against SciPy."""

import argparse
import functools
import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage
from comparing import duration
from peers import is_right, timed

import breakeven as be

Step = Callable[[Any, Any], Any]

#: For each, what it is given of the scan, and its call.
CASES: dict[str, tuple[Callable[[Any], Any], Step]] = {
    "gaussian": (np.float32, lambda ndi, x: ndi.gaussian_filter(x, 2)),
    "median": (np.int16, lambda ndi, x: ndi.median_filter(x, 3)),
    "closing": (
        lambda scan: scan > 300,
        lambda ndi, x: ndi.binary_closing(x, iterations=3, brute_force=True),
    ),
    "label": (lambda scan: scan > 300, lambda ndi, x: ndi.label(x)[0]),
    "fill-holes": (lambda scan: scan > -300, lambda ndi, x: ndi.binary_fill_holes(x)),
    "distance": (lambda scan: scan < 800, lambda ndi, x: ndi.distance_transform_edt(x)),
    "zoom": (np.float32, lambda ndi, x: ndi.zoom(x, (2, 1, 1), order=1)),
}
WAYS = ["scipy", "cpu", "auto", "cupy", "resident", "cupy-resident"]


def make_scan(slices: int) -> Any:
    """Blobs of about ten voxels, with a standard deviation of 400, under noise."""
    blobs, noise = np.random.default_rng(0).standard_normal((2, slices, 512, 512), np.float32)
    blobs = np.asarray(be.ndimage.gaussian_filter(blobs, 3))
    return np.int16(400 / blobs.std() * blobs + 30 * noise)


def prepare(way: str, step: Step, image: Any) -> Callable[[], Any]:
    """A call that returns once its result is finished."""
    if way == "scipy":
        return functools.partial(step, scipy.ndimage, image)
    if way.startswith("cupy"):
        import cupy
        import cupyx.scipy.ndimage as theirs

        if way == "cupy":
            return lambda: step(theirs, cupy.asarray(image)).get()
        placed = cupy.asarray(image)
        return lambda: (step(theirs, placed), cupy.cuda.Device().synchronize())[0]
    if way == "resident":
        placed = be.asarray(image, device="gpu")

        def on_device() -> Any:
            result = step(be.ndimage, placed)
            be.evaluate(result)
            be.wait()
            return result

        return on_device

    def from_host() -> Any:
        with be.strict(), be.on(way):
            return be.accelerate(functools.partial(step, be.ndimage))(image)

    return from_host


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"some of {', '.join(CASES)}")
    parser.add_argument("--ways", default=",".join(WAYS), help="default: %(default)s")
    parser.add_argument("--slices", type=int, default=128, help="of 512 by 512 voxels")
    given = parser.parse_args()
    if unknown := {*given.cases} - {*CASES} | {*given.ways.split(",")} - {*WAYS}:
        parser.error(f"there is no case or way {unknown.pop()}")
    scan, wrong = make_scan(given.slices), 0
    for name in given.cases:
        image, step = CASES[name][0](scan), CASES[name][1]
        reference, expected = timed(prepare("scipy", step, image))
        for way in given.ways.split(","):
            try:
                call = prepare(way, step, image)
            except (ImportError, RuntimeError) as error:
                print(f"{way} is left out: {error}", file=sys.stderr)
                continue
            found = expected if way == "scipy" else call()
            if not is_right(np.asarray(getattr(found, "get", lambda it=found: it)()), expected, 0):
                print(f"{name:12}{way:16}{'WRONG':>10}")
                wrong += 1
                continue
            del found
            samples = [reference] if way == "scipy" else [timed(call)[0] for _ in range(9)]
            print(f"{name:12}{way:16}{duration(statistics.median(samples)):>10}", flush=True)
    if wrong:
        sys.exit(f"{wrong} results differ from SciPy's")


if __name__ == "__main__":
    main()
