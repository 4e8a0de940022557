"""Every native function and method gives NumPy's result or its exception, and none falls back."""

import itertools
import math
import warnings

import numpy as np
import pytest
from comparing import LAZY, TYPES, assert_same, cases, copies, operands, ours, outcome

import breakeven as be
from breakeven import _fallback, _ufuncs

ANY_TYPE = """
np.zeros((2, 3))  np.zeros(3, x.dtype)  np.zeros((2, 3), order='F').strides  np.empty(3).shape
np.ones([2, 3], x.dtype)  np.full((2, 3), 7)  np.full(3, u[0])  np.full((2, len(u)), u)
np.zeros_like(x)  np.ones_like(x.T, 'int16')  np.full_like(x, 1)  np.empty_like(x, shape=3).dtype
np.arange(7)  np.arange(40, 3, -3)  np.arange(0.5, 3, 0.25)  np.arange(5, dtype='float32')
np.arange(3, 3)  np.linspace(0, 1, 7)  np.linspace(1, 9, 4, False, True)
np.linspace(0, 9, 4, dtype=int)  np.eye(3)  np.eye(3, 4, k=1, dtype=x.dtype)  np.identity(2)
np.tri(3, 4, -1)  np.indices((2, 3))  np.meshgrid(u, i)
np.meshgrid(u, i, indexing='ij', sparse=True)  np.copy(x.T)  x.T.copy().strides  np.array(x)
np.array([[1, 2], [3, 4.5]])  np.array([u, v])  np.array(u, ndmin=3)  np.asarray(x, 'float32')
np.asanyarray(x)  np.ascontiguousarray(x.T).strides  np.asfortranarray(x).strides
np.astype(x, 'float32')  x.astype(bool)  x.astype('int64', copy=False)
x.T.astype(float, order='C').strides  np.copyto(x, u)  np.copyto(x, y, where=mask)  x.fill(1)
np.fill_diagonal(x, 1)  np.put(x, i, 1)  x.put([1, 2], u[:2])  np.result_type(x, 1.0)
np.can_cast(x.dtype, 'int32')  np.shape(x)  np.ndim(x)  np.size(x, 1)  np.isscalar(x.max())
np.iscomplexobj(x)  np.isrealobj(x)  np.may_share_memory(x, x[1])  float(np.finfo('float32').eps)
np.iinfo('int8').min  x.shape  x.size  x.ndim  x.nbytes  x.itemsize  x[::2, ::-1].strides  len(x)
x[:2, :3].tolist()  x.item(3)  u.item(-1)  u[:9].tolist()  x.swapaxes(0, -1)  x[:1].squeeze()
u.sort()  u[:5].cumprod()  x.astype(dtype=int)  np.where(mask, x, y)  np.where(mask, x, 0.5)
np.where(mask)  np.select([mask, x > 2], [x, y], 1)  np.clip(x, 1, 3)  x.clip(u, None)  np.real(x)
np.imag(x)  x.conj()  np.isposinf(x)  np.isneginf(x)  np.nan_to_num(x)  np.isclose(x, y)
np.allclose(x, x)  np.array_equal(x, y)  np.polyval([2, 0, 1], x)  2 in x  np.sum(x)  x.sum(0)
x.T.sum(axis=0, keepdims=True)  cube.sum((0, 2))  np.sum(x, where=mask)  x.sum(dtype=float)
np.sum(x, 1, out=x.sum(1))  np.prod(x[:3, :3])  x[:3].prod(axis=0)  np.mean(x)  x.mean(-1)
cube.mean(axis=1)  np.min(x)  x.min(0)  np.amax(x, 1)  np.amin(u)  np.max(cube, (1, 2))
x.max(keepdims=True)  np.var(x)  x.var(0, ddof=1)  np.std(x, 1)  x.std()  np.argmin(x)  x.argmin(0)
np.argmax(x.T)  x.argmax(axis=1)  np.any(x)  x.any(0)  np.all(x, 1)  x.all()  np.count_nonzero(x, 0)
np.median(x, 1)  np.median(u)  np.average(x, 1, abs(v) + 1.0)  np.average(x)  np.nansum(x)
np.nanprod(x[:3], 0)  np.nanmean(x, 1)  np.nanmin(x)  np.nanmax(x, 0)  np.nanargmin(x, 1)
np.nanargmax(x)  np.nanvar(x)  np.nanstd(x, 0)  np.cumsum(x)  x.cumsum(0)  u.cumsum()
np.cumprod(x[:3], 0)  np.cumulative_sum(x, axis=1, include_initial=True)  np.cumulative_prod(u[:5])
np.diff(x)  np.diff(x, 2, 0)  np.linalg.norm(x)  np.linalg.norm(u, 1)  np.linalg.norm(x, np.inf, 1)
np.linalg.vector_norm(x, axis=0, ord=3)  np.add.reduce(x)  np.maximum.reduce(x, 1)
np.logical_or.reduce(mask, None)  np.add.accumulate(x, 1)  np.minimum.accumulate(u)
np.minimum.outer(u, v)  np.multiply.outer(i, x[:2])  np.add(x, y, out=x)  np.multiply(x, y, x)
np.add(x, y, out=y, where=mask)  np.add(x, y, dtype=float)  np.sort(x)  np.sort(x, 0)
np.sort(x, None)  x.sort()  np.argsort(x, stable=True)  u.argsort(kind='stable')
np.searchsorted(np.sort(u), x)  np.sort(u).searchsorted(v)  np.searchsorted(np.sort(u), v, 'right')
np.digitize(x, [0, 2, 5])  np.nonzero(x)  u.nonzero()  np.flatnonzero(x)  np.argwhere(mask)
np.isin(x, u)  np.take(x, i)  x.take(i, 1)  u.take(i)  np.take(u, i + 99, mode='wrap')
np.take_along_axis(x, x.argsort(1), 1)  np.compress(mask[0], x, 1)  x.compress([0, 1], axis=0)
np.extract(mask, x)  np.unravel_index(i, x.shape)  np.unique(x)  np.unique(x, True, True, True)
np.sort(np.unique_values(x))  np.unique_counts(x)  np.unique_inverse(x)  np.unique_all(x)
np.bincount(i)  np.bincount(i, u[:5], 9)  x[1]  x[-1, 2]  x[::-1, 1::2]  x[..., None, 1]  x[mask]
x[:, i]  u[i]  u[u > 0]  x[[0, 1], [2, 3]]  x[[]]  cube[1, :, [0, 1]]  x[x[:, 0] > 0, 1:]  x[True]
list(u[:9])  list(x[:2])  x[mask] = 1; x  x[:, i] = y[:, :1]; x  u[i] = v[:5]; u  x[0] = [1]; x
np.reshape(x, -1)  x.reshape(2, -1)  x.T.reshape((-1, 2))  x.reshape(-1, 2, order='F')
np.ravel(x.T)  x.ravel()  x.flatten()  x.flatten('F')  x.T  cube.mT  np.transpose(cube, (1, 2, 0))
cube.transpose()  cube.transpose(2, 0, 1)  np.permute_dims(x, (1, 0))  np.swapaxes(cube, 0, -1)
np.matrix_transpose(cube)  np.moveaxis(cube, 0, 2)  np.linalg.matrix_transpose(x)  np.flip(x)
np.flipud(x)  np.fliplr(x)  np.rot90(x, 3)  np.squeeze(x[:1])  np.expand_dims(x, (0, 2))
np.atleast_1d(x[0, 0])  np.atleast_2d(u, x)  np.broadcast_to(u, x.shape)  np.broadcast_arrays(x, u)
np.diagonal(x, 1)  x.diagonal()  np.diag(u[:4], -1)  np.diag(x)  np.tril(x)  np.triu(x, 1)
np.concatenate([x, y])  np.concatenate((x, mask), None)  np.concat([x, y], axis=1)
np.stack([x, y], -1)  np.vstack([x, u])  np.hstack([u, v])  np.column_stack([u, v])  np.append(u, 1)
np.unstack(cube)  np.split(x, 2)  np.array_split(u, 4)  np.split(u, [1, 3])  np.roll(x, 2)
np.roll(x, (1, -2), (0, 1))  np.repeat(x, 2, 1)  u.repeat(3)  np.repeat(i, i)  np.tile(u, (2, 2))
np.pad(x, 1)  np.pad(x, ((1, 2), (0, 3)), 'reflect')  np.pad(u, 2, 'edge')  np.pad(u, 2, 'wrap')
np.pad(u, 1, constant_values=1)  x @ y.T  np.matmul(x, u)  u @ v  np.dot(x.T, y)  u.dot(v)
np.dot(u, 2)  np.vdot(x, y)  np.inner(x, y)  np.outer(u, i)  np.linalg.matmul(cube, cube.mT)
np.tensordot(x, y)  np.linalg.tensordot(x, y, axes=([0], [0]))  np.vecdot(x, y)
np.linalg.vecdot(x, u)  np.trace(x)  np.einsum('ij,kj->ik', x, y)  np.einsum('ij,ij->i', x, y)
np.einsum('ij->j', x)  np.dstack([x, y])  np.dstack((u, v))  np.atleast_3d(u, x, cube, u[0])
np.einsum('...j,...j->...', cube, x[:, ::2])  np.einsum('i...,i', x.T, u)
np.einsum('...ij->j...', cube)
np.einsum('a...b', cube)  np.einsum('...j->', x)  np.einsum('...ijk', x)  np.einsum('j,...j', u, v)
np.einsum('ij,j', x, u, dtype='float64')  np.einsum('ij,j', x, u, dtype='int16')  np.nancumsum(x)
np.nancumsum(np.where(mask, np.nan, x), 1)
np.nancumprod(np.where(mask, np.nan, x)[:3], 0, 'float64')
np.hsplit(x, 2)  np.hsplit(u, [1])  np.vsplit(x, 2)  np.vsplit(u, 2)  np.dsplit(cube, [1])
np.dsplit(x, 2)  np.linalg.outer(u, v)  np.linalg.outer(x, v)  np.linalg.matrix_norm(cube)
np.maximum.accumulate(u, out=u)  list(reversed(u[:9]))  list(reversed(x[:2]))  np.sort(a=x, axis=0)
np.sum(a=x)  np.sum(x, 0, None, None, True)  x.max(0, None, True)  np.std(x, 0, None, None, 1)
np.cumsum(x, 0, float, x.astype(float))
"""

NUMBERS = """
np.round(x, 1)  np.around(x)  x.round()  np.ptp(x, 0)  np.divmod(x, 3)  divmod(7, abs(x) + 1)
np.gradient(x)  np.gradient(u, 0.5)  np.trapezoid(x)  np.trapezoid(u, v)
np.quantile(x, [0.1, 0.5], 1)  np.percentile(x, 30)  np.histogram(x, 4)
np.histogram(x, [0, 1, 5], density=True)  np.histogram(u, 3, (0, 4), weights=v * 1.0)
np.cross(x[:, :3], y[:, :3])  np.add.at(u, i, 1)  np.subtract.at(x, (0, i), u[:5])
np.diff(u, prepend=0)  np.linalg.cross(x[:, :3], y[:, :3])  np.round(x * 1.0, 1.5)  x.clip(1, 3, y)
"""

OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>"]
COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]


def check(source, arrays, namespaces=(be, np)):
    """Under `strict`, by Breakeven's names and by NumPy's. What NumPy refuses raises the same."""
    where = f"{source} of {[(name, a.dtype.name, a.shape) for name, a in arrays.items()][:2]}"
    try:
        with warnings.catch_warnings(action="ignore"):
            wanted = outcome(source, np, copies(arrays))
    except Exception as error:
        with be.strict(), pytest.raises(type(error)):
            outcome(source, be, ours(arrays))
        return
    # Breakeven has no such type.
    if getattr(wanted[0], "dtype", None) == np.float16:
        return
    for namespace in namespaces:
        with be.strict():
            assert_same(outcome(source, namespace, ours(arrays)), wanted, where)


@pytest.mark.parametrize("source", cases(ANY_TYPE) + cases(NUMBERS))
def test_a_function(source):
    for dtype in ["float64", "float32", "int64", "uint8", "int16", "bool"]:
        if dtype != "bool" or source not in cases(NUMBERS):
            check(source, operands(dtype))
    check(source, operands("float64", 130, 140), [be])


def test_the_tables_name_every_native_function():
    named = {function.__name__ for function in _fallback.NATIVE} - set(_ufuncs.UFUNCS)
    assert [name for name in named if f"{name}(" not in ANY_TYPE + NUMBERS] == []


def specials(dtype):
    """Numbers at which functions go wrong, each beside each."""
    values = [0, 1, 2, 3, 7, 100]
    if np.dtype(dtype).kind in "if":
        values += [-1, -2, -7]
    if np.dtype(dtype).kind == "f":
        values += [-0.0, 0.5, -2.5, 1e-30, 1e30, math.inf, -math.inf, math.nan]
    elif dtype != "bool":
        values += [np.iinfo(dtype).max]
    return np.array(values, "uint64" if dtype == "uint64" else None).astype(dtype)


@pytest.mark.parametrize("name", _ufuncs.UFUNCS)
def test_a_ufunc(name):
    if getattr(np, name).nin == 1:
        for dtype in TYPES:
            if dtype != "bool" or name not in ("conjugate", "reciprocal"):
                x = specials(dtype)
                # Their results are NumPy's on one processor only.
                x = x[x != 0] if name == "reciprocal" and x.dtype.kind != "f" else x
                check(f"np.{name}(x)", {"x": x})
        return
    mixed = [("uint8", "int16"), ("int64", "uint64"), ("float32", "int32"), ("bool", "float32")]
    for first, second in [*zip(TYPES, TYPES, strict=True), *mixed]:
        check(f"np.{name}(x, y)", {"x": specials(first)[:, None], "y": specials(second)})


@pytest.mark.parametrize("operator", OPERATORS + COMPARISONS)
def test_an_operator(operator):
    forms = ["x @ y", "x @ 2", "3 @ x", "x @ 0.5", "x @ 300", "x @ True", "numpy.float32(2) @ x"]
    forms += ["numpy.ones(6, 'int8') @ x", "x @ [2]", "x[0, 0] @ y", "x.max() @ y"]
    forms += ["x @= y; x", "x @= 2; x", "x[1:] @= x[:-1]; x"] * (operator in OPERATORS)
    for form, dtype in itertools.product(forms, ["float32", "int64", "uint8", "bool"]):
        check(form.replace("@", operator), operands(dtype), [be])


@pytest.mark.parametrize("dtype", TYPES)
def test_casts_and_signs(dtype):
    for source in ["-x", "+x", "abs(x)", "~x", *(f"abs(x).astype('{to}')" for to in TYPES)]:
        check(source, operands(dtype), [be])


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 3), (), (1,), (1, 1)])
@pytest.mark.parametrize("name", cases("sum  prod  mean  var  min  argmax  any  all  cumsum  sort"))
def test_empty_axes_and_none(name, shape):
    for axis in [None, *range(len(shape)), -4]:
        check(f"np.{name}(x, axis={axis})", {"x": np.ones(shape, "float32")}, [be])


@pytest.mark.parametrize("dtype", cases("int8  uint8  int16  uint32  int32  int64  bool"))
@pytest.mark.parametrize("shape", [(0,), (3, 5), (LAZY,), (LAZY // 8, 8)])
def test_a_running_sum_wraps_in_the_type_that_it_is_given(dtype, shape):
    x = np.random.default_rng(0).integers(-(2**40), 2**40, shape)
    for axis in [None, *range(len(shape))]:
        check(f"np.cumsum(x, {axis}, '{dtype}')", {"x": x}, [be])


def test_a_running_sum_of_narrow_integers_is_one_pass():
    x = be.asarray(np.arange(LAZY, dtype="int32"))
    assert len(be.explain(be.cumsum(x, dtype="int32")).stages) == 1


def test_functions_that_numpy_lacks():
    x = np.random.default_rng(0).permutation(LAZY) / LAZY
    values, indices = be.top_k(be.asarray(x), 3)
    assert_same([values, indices], [np.sort(x)[:-4:-1], np.argsort(x)[:-4:-1]])
    assert_same(be.top_k(x, 2, largest=False)[0], np.sort(x)[:2])
    assert_same(be.sort(x, descending=True), np.sort(x)[::-1])
    assert_same(be.argsort(be.asarray([1, 2, 1]), descending=True), np.array([1, 0, 2]))
    assert_same(be.erf(x[:9]), np.array([math.erf(value) for value in x[:9]]))
    assert_same(be.erfc(x[:9]), np.array([math.erfc(value) for value in x[:9]]))


def pending(array):
    """The same elements as part of a large lazy result, which small work cannot read at once."""
    whole = be.concatenate([array.ravel(), np.zeros(LAZY, array.dtype)])
    return whole[: array.size].reshape(array.shape)


SHAPES = [(1,), (3,), (5,), (16,), (33,), (128,), (200,), (512,), (4, 4), (7, 5), (32, 3), (2, 100)]
SHAPES += [(1, 9), (9, 1), (3, 6, 2)]
ALONG = (
    "sum prod mean min max argmin argmax any all count_nonzero median cumsum cumprod sort argsort"
)


def awkward(shape, dtype):
    """Numbers whose sum depends on its order, then zeros of both signs, and then some NaNs."""
    random = np.random.default_rng(math.prod(shape))
    if np.dtype(dtype).kind != "f":
        return [
            random.integers(-(2**62), 2**62, shape).astype(dtype) * (random.random(shape) < 0.8)
        ]
    spread = random.normal(size=shape) * 10.0 ** random.integers(-3, 4, shape)
    holed = np.where(random.random(shape) < 0.1, np.nan, spread.round(-2))
    return [x.astype(dtype) for x in (spread, spread * 0, -np.zeros(shape), holed)]


def assert_same_bits(got, wanted):
    got, wanted = (np.asarray(x) for x in (got, wanted))
    assert (got.shape, got.dtype, got.strides) == (wanted.shape, wanted.dtype, wanted.strides)
    assert np.where(got == got, got, 1).tobytes() == np.where(wanted == wanted, wanted, 1).tobytes()


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8", "uint64", "bool"])
@pytest.mark.parametrize("shape", SHAPES)
def test_work_done_at_once_has_the_bits_of_lazy_work(shape, dtype):
    for x in awkward(shape, dtype):
        for name, axis in itertools.product(ALONG.split(), [None, *range(len(shape))]):
            function = getattr(be, name)
            print(name, axis)
            assert_same_bits(function(be.asarray(x), axis), function(pending(x), axis))
            assert_same_bits(function(be.asarray(x).T, axis), function(pending(x).T, axis))
        for y in (
            [x.T.copy(), x.T[:, 0].copy()] if x.ndim == 2 else [x[::-1].copy()] * (x.ndim == 1)
        ):
            assert_same_bits(be.asarray(x) @ be.asarray(y), pending(x) @ pending(y))
        if x.ndim == 2:
            other = x.astype("int16" if x.dtype.kind != "f" else "float32")
            assert_same_bits(be.asarray(x).T @ other, pending(x).T @ other)
        for function in [be.add, be.multiply, be.divide]:
            assert_same_bits(function(be.asarray(x), x[::-1]), function(pending(x), x[::-1]))
        table, values = np.asarray(be.sort(x, None)), x.ravel()
        for side in ["left", "right"]:
            assert_same_bits(
                *(be.searchsorted(of(table), values, side) for of in (be.asarray, pending))
            )
