"""Memory that is seen twice: by views, by pending results, and by other libraries."""

import copy
import gc
import pickle

import numpy as np
import pytest
from comparing import LAZY, assert_same, cases, copies, ours, outcome

import breakeven as be

sizes = pytest.mark.parametrize("size", [12, LAZY], ids=["small", "lazy"])

OVERLAPS = """
a[1:] += a[:-1]; a  a[:-1] -= a[1:]; a  a[::-1] = a; a  a += a; a  a *= a[::-1]; a  a -= a[3]; a
a -= a[3:4]; a  np.add(a, a, out=a)  np.subtract(a[1:], a[:-1], out=a[1:])  np.cumsum(a, out=a)
a[a.argsort()[::-1]] = a; a  m = a.reshape(3, -1)[:, :3]; m += m.T; a
m = a.reshape(3, -1); m[[0, 1]] = m[[1, 0]]; a  m = a.reshape(3, -1); m[0], m[1] = m[1], m[0]; a
b = a + 1; a[:] = 0; b  b = a.copy(); a[1] = 9; b[2] = 7; b  b = a[::2]; c = b * 2; a += 1; b, c
s = a.sum(); t = s; s += 1; a[0] = 5; s, t  b = a[a > 3]; a[:] = 0; b
"""


@sizes
@pytest.mark.parametrize("source", cases(OVERLAPS))
def test_an_update_whose_sides_overlap(source, size):
    arrays = {"a": np.arange(size, dtype=float)}
    with be.strict():
        assert_same(outcome(source, be, ours(arrays)), outcome(source, np, copies(arrays)))


READS = """
be.asarray(a)  be.array(a)  be.exp(a / -9)  x + a  a + x  be.sum(a)  be.where(a > 3, a, x)
be.concatenate([a, x])  be.sort(a)  x[:] = a; x  x += a; x  x[None] * a[:3, None]  a[:1] * x
"""


@sizes
@pytest.mark.parametrize("source", cases(READS))
def test_numpys_array_changes_after_a_lazy_operation_read_it(source, size):
    a, x = np.arange(size, dtype=float), np.ones(size)
    wanted = outcome(source.replace("be.", "np."), np, {"a": a.copy(), "x": x.copy()})[0]
    got = outcome(source.replace("be.", "np."), be, {"a": a, "x": be.asarray(x)})[0]
    a[:] = -1
    assert_same(got, wanted)


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1)


def field(array):
    records = np.zeros(len(array), [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


@sizes
@pytest.mark.parametrize(
    "odd",
    [
        lambda a: a[::-1],
        lambda a: a.reshape(3, -1)[::-1, ::-2].T,
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.broadcast_to(a, (2, len(a))),
        unaligned,
        field,
    ],
)
def test_oddly_laid_out_data_comes_in_right(odd, size):
    a = odd(np.arange(size, dtype="int32"))
    wanted = a.astype("int32")
    assert_same([be.asarray(a), be.ones(1, "int32") * a, be.sum(a)], [wanted, wanted, wanted.sum()])
    assert_same(be.accelerate(lambda a: a + 1)(a), wanted + 1)


@sizes
def test_a_write_through_a_broadcast_is_an_error(size):
    x = be.zeros(size)
    wide = be.broadcast_to(x, (2, size))
    for source in cases("w[0] = 1  w[0, 0] = 1  w += 1  w[1][:] = 1  w.T.fill(1)  w[0][[1]] = 1"):
        with pytest.raises(ValueError, match="read-only"):
            exec(source, {"w": wide})
    x[0] = 5
    assert (wide[1, 0], x.sum(), np.asarray(wide).flags.writeable) == (5, 5, False)


def test_the_mean_down_millions_of_float32_rows_does_not_drift():
    x = be.asarray(np.full((4_000_000, 2), 0.1, "float32"))
    assert x.mean(axis=0).tolist() == [float(np.float32(0.1))] * 2
    assert x.std(axis=0).max() < 1e-9


@sizes
@pytest.mark.parametrize(
    "export", [np.asarray, np.from_dlpack, lambda x: np.asarray(memoryview(x))]
)
def test_an_export_is_the_same_memory(export, size):
    x = (be.arange(size) * 2.0)[::-1]
    before, theirs = x + 0, export(x)
    theirs[0] = -1
    after = x + 0
    theirs[0] = -2
    x[1:] = 7
    assert (before[0], after[0], x[0], theirs[-1]) == (2 * size - 2, -1, -2, 7)
    del x
    gc.collect()
    assert theirs.sum() == 7 * size - 9


@sizes
@pytest.mark.parametrize("borrow", [be.from_dlpack, lambda a: be.asarray(a, copy=False)])
def test_a_borrowed_array_is_the_same_memory(borrow, size):
    a = np.zeros(size)
    x = borrow(a)
    x += 1
    assert a.sum() == size
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        borrow(a)[0] = 1


def test_the_options_of_dlpack():
    x = be.arange(3)
    assert x.__dlpack_device__() == (1, 0)
    assert not hasattr(x, "__cuda_array_interface__")
    np.from_dlpack(x, copy=True)[0] = 5
    be.from_dlpack(x, copy=True)[1] = 5
    be.from_dlpack(x)[2] = 5
    assert x.tolist() == [0, 1, 5]
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(7, 0))
    with pytest.raises(ValueError, match="copy"):
        be.asarray(x, float, copy=False)


@sizes
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_clone_is_its_own(clone, size):
    a, x = np.arange(size).reshape(3, -1).T * 2, be.arange(size).reshape(3, -1).T * 2
    cloned, total = clone(x), clone(x.sum())
    cloned[0] = -1
    assert type(cloned) is be.Array and be.isscalar(total)
    assert_same([x, cloned[1:], total], [a, a[1:], a.sum()])
    assert clone(be.add) is be.add and clone(be.sum) is be.sum


@sizes
@pytest.mark.parametrize("show", [str, repr, "{}".format])
@pytest.mark.parametrize(
    "source", cases("a  a / 7  a.reshape(2, -1) > 3  a.astype('u1')  a[:0]  a.max()")
)
def test_printing_is_numpys(source, show, size):
    assert show(eval(source, {"a": be.arange(size)})) == show(eval(source, {"a": np.arange(size)}))


def test_a_lazy_scalar_acts_as_a_number():
    count, mean = be.ones(LAZY, int).sum() // (LAZY // 2), be.full(LAZY, 2.5).mean()
    assert ["a", "b", "c"][count] == "c" and [0] * count == [0, 0] and {2: "two"}[count] == "two"
    assert (f"{mean:.2f}", round(mean), int(mean), complex(mean), mean.item()) == (
        "2.50",
        2,
        2,
        2.5,
        2.5,
    )
    assert be.arange(5)[count:].tolist() == [2, 3, 4] and be.zeros(count).shape == (2,)


@sizes
def test_indexing_a_total_gives_an_array_of_its_own(size):
    total = be.sqrt(be.ones(size)).sum()
    table = total[None, None]
    table[:] = 7
    assert_same([total, table], [np.float64(size), np.full((1, 1), 7.0)])


@pytest.mark.parametrize("source", cases("a  a.T  a[::2]  a[:1]  a[:, :1]  a[:0]"))
def test_flags_are_those_of_its_memory(source):
    x = eval(source, {"a": be.sqrt(be.ones((LAZY, 2)))})
    names = ["c_contiguous", "f_contiguous", "contiguous", "owndata"]
    with be.profile() as profile:
        usual = [getattr(x.flags, name) for name in names]
    assert not any(line.stages for line in profile.lines)
    theirs = np.asarray(x).flags
    assert usual == [getattr(theirs, name) for name in names]
    assert (x.flags["C"], x.flags.aligned, repr(x.flags)) == (theirs["C"], True, repr(theirs))
