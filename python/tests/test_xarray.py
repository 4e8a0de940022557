"""Our arrays inside xarray's, alone and as Dask's chunks."""

import dask
import numpy as np
import pytest
import xarray as xr
from chunked import assert_close, in_chunks, numbers
from comparing import cases

import breakeven as be

NATIVE = """
x + y * 2  np.exp(x / 9)  x * u  x - x.mean('t')  -abs(x) > y  x.astype('f4')  x.clip(0, 3)
x.round()  x.T  x + x.isel(t=slice(3, None))  x * x.t  x.copy()  x.expand_dims(z=2)
x.sum()  holes.sum('t')  holes.sum('t', skipna=False)  holes.sum('t', min_count=20)  holes.mean('s')
holes.mean()  holes.std('t')  holes.var('s', ddof=1)  holes.min('t')  holes.max('s', skipna=False)
holes.count('t')  n.sum('s')  n.mean('t')  (n > 7).any('t')  (1 + holes / 1e4).prod('t')
holes.argmax('t')  n.argmin('s')  n.median('t')  holes.weighted(u).mean('s')  x.idxmax('t')
x.isel(t=3)  x.isel(t=slice(2, 20, 3), s=[5, 1])  x.sel(t=slice(10, 30))  x.sel(t=[8, 2])
x.sel(t=6.7, method='nearest')  x.isel(t=points, s=points)  x.sortby('t', ascending=False)
x.reindex(t=[0, 1, 2])  x.shift(t=2)  x.roll(s=3)  x.diff('t')  x.pad(t=1)  x.stack(z=['t', 's'])
x.where(x > 3)  x.where(n > 4, y)  xr.where(n > 4, x, 0)  holes.fillna(0)  holes.isnull()
n.isin([1, 5])  x.where(x.t > 9)  x.cumsum('t')  holes.cumsum('s')  holes.cumsum('t', skipna=False)
n.cumsum('t')  (1 + holes / 1e4).cumprod('t')  x.integrate('t')  x.dot(u)  x @ y
xr.dot(x, y, dim='t')  xr.dot(x, x.rename(t='r'), dim='s')  xr.concat([x, y], 't')
xr.concat([x, holes], 'z')  holes.groupby('month').mean()  x.groupby('month').sum('t')
x.groupby('month').max(...)  x.groupby('month') - x.groupby('month').mean()
x.coarsen(t=4, boundary='trim').mean()  xr.Dataset({'a': x, 'b': holes}).mean('t').to_dataarray()
"""

WITH_NUMPY = """
holes.median('t')  holes.rolling(t=3).mean()  holes.chunk(t=-1).quantile(0.3, 't')
x.differentiate('t')  x.groupby('month').first()  x.stack(z=['t', 's']).unstack()
xr.corr(x, holes, 't')  xr.zeros_like(x)
"""


def labelled(shape, convert):
    times = np.arange(shape[0]) * 2
    coordinates = {"t": times, "month": ("t", times // 2 % 3)}
    return {
        name: xr.DataArray(convert(a), coordinates, ["t", "s"])
        if a.ndim == 2
        else xr.DataArray(convert(a), dims="s")
        for name, a in numbers(*shape).items()
    }


def outcome(source, shape, convert):
    names = {"np": np, "xr": xr, "points": xr.DataArray([9, 0, 4], dims="p")}
    with dask.config.set(scheduler="synchronous"):
        result = eval(source, names | labelled(shape, convert))
        return result.chunks is not None, result.compute()


def assert_alike(got, wanted):
    assert got.dims == wanted.dims
    assert got.coords.to_dataset().identical(wanted.coords.to_dataset())
    assert_close(got.data, wanted.data)


HOLDERS = {
    "alone": (be.asarray, np.asarray),
    "dask": (lambda a: in_chunks(a).map_blocks(be.asarray), in_chunks),
}
holders = pytest.mark.parametrize("holder", HOLDERS)
shapes = pytest.mark.parametrize("shape", [(23, 17), (500, 400)], ids=["small", "lazy"])


@holders
@shapes
@pytest.mark.parametrize("source", cases(NATIVE))
def test_data_stays_ours_and_nothing_falls_back(source, shape, holder):
    ours, theirs = HOLDERS[holder]
    with be.strict():
        is_chunked, got = outcome(source, shape, ours)
    assert is_chunked == (holder == "dask")
    assert type(got.data) is be.Array or not got.ndim
    assert_alike(got, outcome(source, shape, theirs)[1])


@holders
@pytest.mark.parametrize("source", cases(WITH_NUMPY))
def test_the_rest_is_right(source, holder):
    got, wanted = (outcome(source, (23, 17), convert)[1] for convert in HOLDERS[holder])
    assert_alike(got, wanted)


def test_a_whole_array_meets_chunks_without_computing_them():
    whole, theirs = labelled((23, 17), be.asarray), labelled((23, 17), np.asarray)
    chunked = whole["n"].chunk(t=10)
    with be.strict():
        results = [whole["x"] * chunked, whole["x"].where(chunked > 4)]
        assert all(result.chunks for result in results)
        got = dask.compute(*results, scheduler="synchronous")
    assert [type(result.data) for result in got] == [be.Array] * 2
    assert_alike(got[0], theirs["x"] * theirs["n"])
    assert_alike(got[1], theirs["x"].where(theirs["n"] > 4))


def test_assignment_by_labels_and_by_points():
    got, wanted = (labelled((23, 17), convert)["x"] for convert in HOLDERS["alone"])
    points = xr.DataArray([9, 0, 4], dims="p")
    for x in (got, wanted):
        x.loc[{"t": slice(4, 8)}] = 0
        x[{"t": points, "s": points}] = -1
        x += 1
    assert type(got.data) is be.Array
    assert_alike(got, wanted)
    assert "t: 23" in repr(got) and type(got.values) is np.ndarray


@pytest.mark.parametrize(
    "key",
    cases(
        """dict(t=[1,3],s=[2,4])  dict(t=[1,3,0],s=[2,4])  dict(t=3,s=[2,4,5])
        dict(t=u[:5].pad(s=9).rename(s='t')>1,s=u>1)  dict(s=u.argmax('s'))"""
    ),
)
def test_assignment_to_rows_and_columns(key):
    def assigned(convert):
        arrays = labelled((23, 17), convert)
        cube, index = arrays["x"].expand_dims(z=2, axis=1).copy(), eval(key, arrays)
        shape = cube[index].shape
        cube[index] = 100 + np.arange(np.prod(shape)).reshape(shape)
        return cube

    got, wanted = map(assigned, HOLDERS["alone"])
    assert type(got.data) is be.Array
    assert_alike(got, wanted)


@holders
@shapes
@pytest.mark.parametrize(
    "source",
    cases(
        """holes[:, 0].idxmax()  holes[:, 0].idxmin('t')  x.isel(x.compute().argmax(...))
        x.isel(t=holes[:, 0].argmax('t').compute())  x[x[:, 0].argmin('t').compute().data]
        x.isel(t=n.max().compute(), s=[5, 1])"""
    ),
)
def test_an_index_with_no_axes_drops_its_dimension(source, shape, holder):
    got, wanted = (outcome(source, shape, convert)[1] for convert in HOLDERS[holder])
    assert_alike(got, wanted)


def test_one_element_is_a_view():
    x = xr.DataArray(be.zeros((2, 2)))
    first, last = x[0, 0], x[1, 1]
    first[...] = 3
    last += 5
    assert type(first.data) is be.Array
    assert x.values.tolist() == [[3, 0], [0, 5]]
