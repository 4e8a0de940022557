"""Arrays as bytes: pickles, and Dask's messages and files."""

import pickle

import numpy as np
import pytest
from comparing import LAZY, TYPES, assert_same, cases
from distributed.protocol import deserialize, deserialize_bytes, serialize, serialize_bytes

import breakeven as be

LAYOUTS = """
a  a.T  a.transpose(1, 2, 0)  a[::-1]  a[:, 1:, ::2]  a[1]  a[:, None]  a[:0]  a[:, :0]  a * 2
a[1, 1, 1, ...]  a.sum()  a[a > 3]  np.broadcast_to(a[0, :, :1], (2, 3, 5))
"""


def beside(x, convert=lambda buffer: buffer):
    buffers = []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(data) < 300
    return pickle.loads(data, buffers=map(convert, buffers))


def misaligned(buffer):
    return memoryview(bytearray(1) + bytes(buffer))[1:]


def received(x):
    header, frames = serialize(x)
    return deserialize(header, [memoryview(bytearray(frame)) for frame in frames])


WAYS = {
    "protocol 2": lambda x: pickle.loads(pickle.dumps(x, 2)),
    "protocol 5": lambda x: pickle.loads(pickle.dumps(x, 5)),
    "beside": lambda x: beside(x, lambda buffer: memoryview(bytearray(buffer))),
    "read-only": lambda x: beside(x, bytes),
    "misaligned": lambda x: beside(x, misaligned),
    "message": received,
    "file": lambda x: deserialize_bytes(bytearray(serialize_bytes(x))),
}
ways = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


@ways
@pytest.mark.parametrize("length", [4, LAZY // 6], ids=["small", "lazy"])
def test_every_layout_comes_back(way, length):
    a = np.arange(6 * length).reshape(2, 3, -1)
    for source in cases(LAYOUTS):
        x = eval(source, {"np": np, "a": be.asarray(a)})
        got = way(x)
        assert (type(got), be.isscalar(got)) == (type(x), be.isscalar(x)) or be.isscalar(x), source
        assert_same(got, eval(source), source)


@ways
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_comes_back_and_can_be_written(way, dtype):
    a = (np.arange(12) % 3).astype(dtype)
    x = be.asarray(a)
    got = way(x)
    got[0] = 1
    assert_same([x, got[1:], got[0]], [a, a[1:], a.dtype.type(1)])


@pytest.mark.parametrize("source", cases("x  x.T  x.transpose(2, 0, 1)  x[1]"))
@pytest.mark.parametrize(
    "way", [beside, lambda x: deserialize(*serialize(x))], ids=["pickle", "dask"]
)
def test_neither_side_copies(way, source):
    x = eval(source, {"x": be.sqrt(be.arange(LAZY)).reshape(4, 5, -1)})
    got = way(x)
    assert got.strides == x.strides
    assert np.shares_memory(np.asarray(got), np.asarray(x))
    before, wanted = got + 1, np.asarray(x) + 1
    x[...] = 0
    assert_same(before, wanted)


@pytest.mark.parametrize("kind", [bytearray, lambda buffer: np.array(buffer.raw())])
def test_a_buffer_that_is_filled_again_changes_no_earlier_result(kind):
    buffers = []
    doubled = beside(be.ones(LAZY), lambda it: buffers.append(kind(it)) or buffers[0]) * 2
    memoryview(buffers[0])[:] = bytes(8 * LAZY)
    assert doubled.min() == 2


def test_work_on_a_received_array_is_lazy_and_reads_the_message():
    header, frames = serialize(be.ones(LAZY))
    frames = [np.array(frame) for frame in frames]
    x = deserialize(header, [frame.data for frame in frames])
    assert be.explain(x * 2 + 1).stages
    assert np.shares_memory(np.asarray(x), frames[-1])


def test_dask_sends_a_broadcast_without_its_repetitions():
    _, frames = serialize(be.broadcast_to(be.arange(100), (1000, 100)))
    assert sum(memoryview(frame).nbytes for frame in frames) < 1000
