"""Our arrays as the chunks of Dask's, on its local schedulers."""

import pickle

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from chunked import assert_close, in_chunks, kinds_of_chunks, numbers
from comparing import LAZY, assert_same, cases, run_python
from dask.sizeof import sizeof
from dask.tokenize import tokenize

import breakeven as be

NATIVE = """
x + y * 2  -x / (n + 1)  np.exp(x / 9) - np.sqrt(abs(y))  x * u  x + x.T.T  n // 2 % 3
x.astype('f4')  da.clip(x, 0, 3)  x.round(1)  x - x.mean(axis=0)  (x - x.mean()) / x.std()
da.isclose(x, y)  x.sum()  x.sum(axis=0)  n.sum(axis=1, keepdims=True)  y.mean()  n.mean(axis=0)
x.var(axis=1)  x.std(ddof=1)  n.std(axis=0)  x.min()  x.max(axis=0)  (x > 11).any(axis=0)
(n < 9).all()  (1 + x / 1e4).prod(axis=0)  x.sum(axis=0, split_every=2)
x.var(axis=0, split_every=2)  x.argmax()  x.argmin(axis=0)  x.argmax(axis=1, split_every=2)
da.nanargmax(holes, axis=0)  da.nansum(holes, axis=0)  da.nanmean(holes)  da.nanmean(holes, axis=1)
da.nanvar(holes)  da.nanstd(holes, axis=0)  da.nanmin(holes)  da.nanmax(holes, axis=1)
da.count_nonzero(n, axis=0)  da.average(x, axis=1, weights=u)  da.linalg.norm(x, axis=1)
da.moment(x, 3, axis=0)  da.ptp(x, axis=0)  da.median(x, axis=0)
da.bincount(n.ravel(), minlength=9)  da.histogram(x, 8, (-5, 12))[0]  x[3:-2, 1:]  x[::-1, ::3]
x[7]  x[:, None, 5]  x[1:] - x[:-1]  x[[9, 0, 5, 5]]  x[:, [8, 1]]  da.take(x, [3, 9, 1], axis=1)
x.rechunk((7, -1))  x.T  x.reshape(-1)  da.roll(x, 3, 0)  da.flip(x, 1)  da.concatenate([x, y])
da.stack([x, y], axis=1)  da.diff(x, axis=0)  da.tril(x)  da.repeat(x, 2, 0)
da.broadcast_to(u, x.shape) + x  da.zeros_like(x) + da.ones_like(n)
x.map_overlap(lambda a: np.roll(a, 1, 0) + a, depth=1, boundary='reflect')  x.cumsum(axis=0)
n.cumsum(axis=1)  da.cumsum(u)  da.cumsum(x, 0, method='blelloch')  (1 + x / 1e4).cumprod(axis=1)
da.nancumsum(holes, axis=0)  da.nancumprod(1 + holes / 1e4, axis=1)  x[x > 3]  x[n[:, 0] > 3]
x[x > 3].sum()  x[x > 99]  da.where(n > 4, x, 0)  da.where(x > y, x, y)  assigned(x, x < 0, 0)
assigned(x, np.s_[2:9, 1::2], 7)  da.isin(n, [1, 5])  da.compress(u > 1, x, 1)  x @ y.T  x.T @ x
x @ u  u @ u  da.dot(x, u)  da.tensordot(x, x, 2)  da.tensordot(n, n, (0, 0))  da.outer(u, u)
da.einsum('ij,kj->ik', x, x)  da.einsum('ij,ij->i', x, y)  da.einsum('...j,j', n, u)
"""

#: Dask's algorithms for these use functions that Breakeven lacks, or NumPy's arrays.
WITH_NUMPY = """
da.percentile(u, [25, 50])  da.unique(n)  da.topk(x, 3)
da.argtopk(x + da.arange(x.shape[1]) / 1e4, 2)  da.cov(x)  da.fft.rfft(x.rechunk({1: -1})).real
da.nonzero(n)[1]  x.vindex[[1, 8], [9, 2]]  da.nanmedian(holes, axis=0)
da.coarsen(np.sum, x, {0: 2}, trim_excess=True)  u[n[0]]
da.linalg.svd(x.rechunk({1: -1})[:, :4])[1]  da.gradient(x, axis=0)  da.searchsorted(u.cumsum(0), x)
da.pad(x, 2)
"""


def assigned(array, key, value):
    array = array.copy()
    array[key] = value
    return array


def both(source, shape):
    """The same expression on chunks of ours, and on NumPy's."""
    theirs = {name: in_chunks(array) for name, array in numbers(*shape).items()}
    ours = {name: array.map_blocks(be.asarray) for name, array in theirs.items()}
    names = {"np": np, "da": da, "assigned": assigned}
    return eval(source, names | ours), eval(source, names | theirs)


shapes = pytest.mark.parametrize("shape", [(23, 17), (900, 700)], ids=["small", "lazy"])


@shapes
@pytest.mark.parametrize("source", cases(NATIVE))
def test_chunks_stay_ours_and_nothing_falls_back(source, shape):
    with be.strict(), dask.config.set(scheduler="synchronous"):
        ours, theirs = both(source, shape)
        got = ours.compute()
        if ours.ndim:
            assert type(got) is be.Array
            assert kinds_of_chunks(ours) == {be.Array}
    assert_close(got, theirs.compute())
    assert_same(np.asarray(ours.compute(scheduler="threads")), np.asarray(got))


@shapes
@pytest.mark.parametrize("source", cases(WITH_NUMPY))
def test_the_rest_is_right(source, shape):
    ours, theirs = both(source, shape)
    assert_close(ours.compute(), theirs.compute())


@pytest.mark.parametrize(
    "source",
    cases(
        """d + b  b + d  b * chunked  chunked - b  d + chunked  np.add(b, chunked)  b < chunked
        be.add(b, chunked)  be.where(chunked > 0, b, 0)  be.concat([b, chunked])  b @ chunked.T
        np.concatenate([chunked, d])  da.tensordot(chunked, d, (0, 0))  be.astype(d, 'f4')
        da.from_array(b, chunks=5) + 1  da.asarray(b)[2:]"""
    ),
)
def test_beside_numpys_chunks_and_whole_arrays_the_result_is_dasks_of_ours(source):
    a = numbers(23, 17)["x"]
    names = {"np": np, "da": da, "chunked": in_chunks(a)}
    with be.strict():
        ours = {"be": be, "b": be.asarray(a), "d": in_chunks(a).map_blocks(be.asarray)}
        lazy = eval(source, names | ours)
        assert isinstance(lazy, da.Array)
        got = lazy.compute(scheduler="synchronous")
    assert type(got) is be.Array
    assert_same(
        got,
        eval(
            source,
            {"np": np, "da": np, "be": np, "b": a, "d": a, "chunked": a}
            if "from_array" not in source
            else {"da": da, "b": a},
        ).__array__(),
    )


@pytest.mark.parametrize(
    "source",
    cases(
        """x[whole]  x[:, whole]  x[whole, 2]  np.take(x, whole, 1)  assigned(x, whole, 99)
        assigned(x, np.s_[:, whole], np.arange(4))  x[chunked]  assigned(x, chunked, 99)
        assigned(x, np.s_[:, chunked], np.arange(4))  assigned(x, chunked[chunked > 0], 99)
        assigned(x, np.s_[2, x.argmax(axis=1)], 99)"""
    ),
)
def test_indices_may_be_ours(source):
    a, indices = numbers(23, 17)["x"], np.array([-1, 3, 0, -9])
    names = {"np": np, "assigned": assigned}
    x, chunked = (in_chunks(array).map_blocks(be.asarray) for array in (a, indices))
    got = eval(source, names | {"x": x, "whole": be.asarray(indices), "chunked": chunked})
    assert kinds_of_chunks(got) == {be.Array}
    assert_same(got.compute(), eval(source, names | {"x": a, "whole": indices, "chunked": indices}))


@pytest.mark.parametrize(
    "source", cases("x[k]  x[-k, 1:]  x[k:, :k]  assigned(x, k, 99)  assigned(x, np.s_[k:, k], 99)")
)
def test_an_index_may_be_a_lazy_number(source):
    a, k = numbers(23, 17)["x"], abs(be.arange(LAZY) - 3).argmin()
    assert type(k) is be.Array
    names = {"np": np, "assigned": assigned}
    got = eval(source, names | {"x": in_chunks(a).map_blocks(be.asarray), "k": k})
    assert_same(got.compute(), eval(source, names | {"x": a, "k": 3}))


def test_an_assignment_among_numpys_chunks_needs_no_breakeven():
    x = assigned(da.zeros(6, chunks=2), da.arange(1, 6, 3, chunks=1), 7)
    assert b"breakeven" not in cloudpickle.dumps(x)
    assert x.compute().tolist() == [0, 7, 0, 0, 7, 0]


def test_chunks_go_back_to_numpy_and_into_a_store():
    a = numbers(23, 17)["x"]
    doubled, target = in_chunks(a).map_blocks(be.asarray) * 2, np.zeros_like(a)
    assert kinds_of_chunks(doubled.to_backend("numpy")) == {np.ndarray}
    da.store(doubled, target)
    assert_same([np.asarray(doubled), target], [a * 2, a * 2])


def test_the_scheduler_of_processes():
    a = numbers(23, 17)["x"]
    got = (
        in_chunks(a).map_blocks(be.asarray).cumsum(0).compute(scheduler="processes", num_workers=1)
    )
    assert type(got) is be.Array
    assert_same(got, a.cumsum(0))


def stages(work):
    with be.profile() as profile:
        work()
    return [stage for line in profile.lines for stage in line.stages]


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
def test_a_tasks_result_has_been_computed(scheduler):
    x = da.ones(2 * LAZY, chunks=LAZY).map_blocks(be.asarray)
    (sines,) = dask.persist(np.sin(x) + 1, scheduler=scheduler)
    chunks = list(dict(sines.dask).values())
    assert [type(chunk) for chunk in chunks] == [be.Array] * 2
    assert not stages(lambda: be.evaluate(chunks))
    assert stages(lambda: be.evaluate(chunks[0] + 1))


def test_so_has_that_of_a_computation_within_a_task():
    def work_left():
        sines = np.sin(da.ones(LAZY).map_blocks(be.asarray)).persist(scheduler="synchronous")
        return stages(lambda: be.evaluate(dict(sines.dask)))

    assert dask.delayed(work_left)().compute(scheduler="threads") == []


@pytest.mark.parametrize(
    "source", cases("lazy[0]  lazy  tuple(lazy)  dict(enumerate(lazy))  [0, {'a': (lazy[0], 1)}]")
)
def test_measuring_a_result_computes_all_of_it(source):
    x = be.asarray(np.ones(LAZY))
    result = eval(source, {"lazy": [np.sin(x + term) for term in range(30)]})
    assert sizeof(result) >= x.nbytes
    assert not stages(lambda: be.evaluate(result))


def test_sizes_are_those_of_numpys_arrays():
    a = np.ones((300, 400), np.float32)
    for source in cases("a  a[::2]  a > 0  a[:0]  np.broadcast_to(a[0], (50, 400))"):
        assert sizeof(eval(source, {"np": np, "a": be.asarray(a)})) == sizeof(eval(source)), source


def test_a_tasks_steps_are_fused_and_only_its_slice_is_computed():
    x = da.ones(4 * LAZY, chunks=-1).map_blocks(be.asarray).persist()
    part = (np.sin(x) * 2 + x)[:LAZY]
    ((_, length, _),) = stages(lambda: part.compute(scheduler="synchronous"))
    assert length == LAZY


@pytest.mark.parametrize(
    "kept", ["(x * 2).sum(axis=1)", "x[:, 0]", "x[::64]", "x.map_blocks(first)"]
)
def test_results_do_not_hold_their_inputs(kept):
    """Each chunk's memory is NumPy's, so that its end can be seen."""
    script = f"""
        import weakref, dask, dask.array as da
        from dask.array.chunk import getitem
        inputs = []
        def load(_):
            inputs.append(weakref.ref(chunk := np.ones((64, 1 << 15))))
            return be.asarray(chunk, copy=False)
        def first(chunk):
            return getitem(chunk, slice(1))
        x = da.empty((256, 1 << 15), chunks=(64, -1)).map_blocks(load, meta=be.empty((0, 0)))
        kept = ({kept}).persist()
        print(len(inputs), sum(chunk() is not None for chunk in inputs))
    """
    assert run_python(script) == "4 0"


def test_a_token_follows_the_elements():
    a = np.arange(36.0).reshape(6, 6)
    x = be.asarray(a)
    with dask.config.set({"tokenize.ensure-deterministic": True}):
        same = [x, be.asarray(a), (x + 1) - 1, pickle.loads(pickle.dumps(x))]
        assert len(set(map(tokenize, same))) == 1
        others = [x, a, x.T, x[::-1], x.reshape(4, 9), x.astype("f4"), x.view("i8"), x[:0], x.sum()]
        assert len(set(map(tokenize, others))) == len(others)
        before = tokenize(x)
        x[3, 3] = -1
        assert tokenize(x) != before


def test_names_are_the_same_in_another_process():
    source = (
        "da.from_array(be.arange(9) * 2, chunks=4).map_blocks(be.sin).map_blocks(be.asarray).name"
    )
    assert run_python(f"import dask.array as da; print({source})") == eval(source)
