"""Runs the same lines on NumPy and on Breakeven, and compares what comes of them."""

import subprocess
import sys
import textwrap

import numpy as np

import breakeven as be

TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64".split()  # noqa: SIM905

#: So many elements of any type are lazy.
LAZY = 600_000


def cases(table):
    """The cases of a table, which has them on lines of their own or two spaces apart."""
    return [
        case.strip() for line in table.splitlines() for case in line.split("  ") if case.strip()
    ]


def operands(dtype="float64", rows=4, columns=6):
    """Matrices `x` and `y`, vectors `u` and `v`, a cube, a mask, and indices of columns."""
    random = np.random.default_rng(rows)

    def numbers(*shape):
        least = 0 if np.dtype(dtype).kind in "ub" else -4
        whole = random.integers(least, 2 if dtype == "bool" else 9, shape)
        return (whole * (0.75 if np.dtype(dtype).kind == "f" else 1)).astype(dtype)

    return {
        "x": numbers(rows, columns),
        "y": numbers(rows, columns),
        "u": numbers(columns),
        "v": numbers(columns),
        "cube": numbers(2, rows, columns // 2),
        "mask": random.random((rows, columns)) < 0.4,
        "i": random.integers(0, columns, 5),
    }


def outcome(source, numpy, arrays):
    """The value of the last of some statements, and then the arrays."""
    *statements, last = source.split("; ")
    scope = {"np": numpy, "numpy": np, **arrays}
    with np.errstate(all="ignore"):
        exec("\n".join(statements), scope)
        return eval(last, scope), *arrays.values()


def ours(arrays):
    return {name: be.asarray(array) for name, array in arrays.items()}


def copies(arrays):
    return {name: array.copy("K") for name, array in arrays.items()}


def assert_same(got, wanted, message=""):
    """Floats may differ by the rounding of a few steps, and all else not at all."""
    if isinstance(wanted, list | tuple):
        assert isinstance(got, list | tuple), message
        for own, its in zip(got, wanted, strict=True):
            assert_same(own, its, message)
        return
    if isinstance(wanted, np.ndarray | np.generic):
        assert be.isscalar(got) == np.isscalar(wanted) or wanted.ndim == 0, message
        got = np.asarray(got)
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), message
        if wanted.dtype.kind in "fc":
            error = 64 * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(got, wanted, error, error, err_msg=message)
        else:
            np.testing.assert_array_equal(got, wanted, message)
    else:
        assert got == wanted, message


def check_on_cpu(table, arrays):
    """Each case gives NumPy's value, and leaves the arrays as NumPy does."""
    for source in cases(table):
        with be.on("cpu"):
            got = outcome(source, be, ours(copies(arrays)))
            assert_same(got, outcome(source, np, copies(arrays)), source)


def run_python(source, timeout=60):
    """What a script prints. It has to succeed, with nothing on its standard error."""
    command = [
        sys.executable,
        "-c",
        "import numpy as np, breakeven as be\n" + textwrap.dedent(source),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()
