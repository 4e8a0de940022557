"""A wrong argument raises what NumPy would, at its own line, and nothing panics."""

import itertools
import warnings

import numpy as np
import pytest
from comparing import assert_same, cases, copies, operands, ours, outcome

import breakeven as be

WRONG = """
x + y.T[:3]  x[x > 0] + u[:2]  x @ y[:3, :5]  u @ v[1:]  x @ 2  np.dot(x, i)  x & y  -mask
mask - mask  x + 'a'  x + None  i ** -1  i ** -i  i += 0.5; i  u += x; u  np.add(x, y, out=u)
np.add(x, y, out=i)  np.add(x)  np.exp(x, y, x)  x.astype('uint8') + 300  x.astype('nonsense')
x.astype(int, casting='safe')  x.sum(2)  x.sum((0, 0))  x.sum(0.5)  x.argmax((0, 1))  x.cumsum(5)
np.sort(x, 3)  x[:0].max()  x[:0].argmin(0)  x[x > 99].min()  x.sum(nonsense=1)  x[999]  x[0, -999]
x[0, 0, 0]  x[0.5]  x[u]  x[::0]  x['a']  x[..., ...]  x[i + 999]  u[i - 999]  u[mask[0, 1:]]
x[2**70]  x[999] = 0; x  x[:, i + 999] = 0; x  u[i + 999] = 0; u  x[0] = y; x  x[mask] = u[:2]; x
x[0, 0] = u; x  i[0] = np.nan; i  i[0] = 2**70; i  x[0] = 'a'; x  del x[0]; x
np.broadcast_to(u, x.shape)[0] = 1; u  x.diagonal()[0] = 1; x  x.reshape(11, -1)  x.reshape(-1, -1)
x.reshape()  x.reshape(2.0, -1)  x.transpose(0, 0)  u.mT  np.squeeze(x, 0)  np.expand_dims(x, 5)
np.moveaxis(x, 0, 4)  np.broadcast_to(x, 3)  np.concatenate([x, u])  np.concatenate([])
np.stack([x, y[1:]])  np.split(u[:5], 2)  np.roll(x, 1, 4)  np.repeat(x, -1)  u.repeat(-1)
np.pad(x, -1)  np.tile(x, -1)  np.zeros(-1)  np.zeros(1.5)  np.zeros((2**40, 2**40))
np.zeros((1,) * 65)  np.ones(2, 'nonsense')  np.arange(0, 5, 0)  np.linspace(0, 1, -1)  np.eye(-1)
np.array([[1], [2, 3]])  np.asarray(x, device='tpu')  np.where(mask, x)  np.take(u, [999])
u.take(u)  np.bincount(i - 999)  np.bincount(u)  np.searchsorted(x, 1)  np.histogram(x, 0)
np.quantile(x, 2)  np.einsum('ij,j->k', x, u)  np.add.at(u, i + 999, 1)  np.nanargmax(x * np.nan)
bool(x)  float(x)  int(x[0, :1].sum() * np.nan)  range(x.sum())  len(x.sum())  list(x.sum())
hash(x)  x.fill(u)
"""


@pytest.mark.parametrize("rows", [4, 130], ids=["small", "lazy"])
@pytest.mark.parametrize("source", cases(WRONG))
def test_a_wrong_argument(source, rows):
    arrays = operands("float64", rows, rows + 10)
    with pytest.raises(Exception) as wanted:
        outcome(source, np, copies(arrays))
    arrays, before = ours(arrays), arrays
    with be.strict(), pytest.raises(Exception) as got:
        outcome(source, be, arrays)
    assert got.type is wanted.type
    assert_same([*arrays.values()], [*before.values()])


TOO_LARGE = """
np.asarray(be.ones(2**50))  np.asarray(be.zeros(2**50))  be.sort(be.arange(2**50))[0]
np.asarray(be.ones(2**25)[:, None] + be.arange(2**25))
"""


@pytest.mark.parametrize("source", cases(TOO_LARGE))
def test_running_out_of_memory_is_a_memory_error(source):
    with pytest.raises(MemoryError):
        eval(source)
    assert be.ones(3).sum() == 3


FUNCTIONS = sorted({function.__name__ for function in be._fallback.NATIVE} & {*be.__all__})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_odd_arguments_do_not_panic(name):
    def arrays():
        shapes = [(), (0,), (3,), (2, 0), (2, 3)]
        return [
            *(be.ones(shape) for shape in shapes),
            be.arange(3),
            be.ones(3, bool),
            be.ones(3).sum(),
        ]

    others = [None, -1, 0, 2, 2**63, -(2**63), np.nan, (), (0, -1), [[]]]
    calls = [(x, *rest) for x in [*arrays(), 0, 2] for rest in [(), *zip([*others, *arrays()])]]
    calls += itertools.product(arrays()[1:6], [0, -1, be.arange(3)], [-1, 1, -(2**63), (0, 1)])
    outcomes = set()
    for args in calls:
        try:
            with warnings.catch_warnings(action="ignore"):
                be.evaluate(getattr(be, name)(*args))
            outcomes.add("result")
        except BaseException as error:
            outcomes.add(type(error).__name__)
    assert not outcomes & {"PanicException", "SystemError", "Lacking", "Invalid", "GpuError"}


@pytest.mark.skipif("gpu" in be.__array_namespace_info__().devices(), reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there():
    with pytest.raises(be.GpuError):
        be.asarray([1.0], device="gpu")
    with pytest.raises(be.GpuError), be.on("gpu"):
        float(be.ones(9).sum())
