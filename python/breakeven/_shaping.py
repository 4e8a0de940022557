"""Views, and arrays with their elements joined, repeated or moved."""

import itertools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _core
from ._core import Array, Lacking, operand
from ._fallback import native
from ._interchange import has_order

__all__ = [
    "append",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_to",
    "column_stack",
    "concat",
    "concatenate",
    "diag",
    "diagonal",
    "dsplit",
    "dstack",
    "expand_dims",
    "fill_diagonal",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "hstack",
    "matrix_transpose",
    "moveaxis",
    "pad",
    "permute_dims",
    "ravel",
    "repeat",
    "reshape",
    "roll",
    "rot90",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "tile",
    "transpose",
    "tril",
    "triu",
    "unstack",
    "vsplit",
    "vstack",
]


def _integers(value: Any) -> Any:
    """A list or a tuple of one integer or of several."""
    if type(value) in (tuple, list):
        return value
    return [value] if type(value) is int or np.ndim(value) == 0 else list(value)


def _axes(axis: Any) -> Any:
    return tuple(axis) if type(axis) is list else axis


@native(np.reshape)
def reshape(x: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    """The same elements in another shape: a view, if strides can describe that."""
    shape = [shape] if type(shape) is int else _integers(shape)
    if order != "C":
        if order != "F":
            raise Lacking
        return reshape(_core.transpose(x), shape[::-1], copy=copy).T
    view = None if copy else _core.reshape(x, shape)
    if view is None and copy is False:
        raise ValueError("only a copy can have that shape")
    return _core.reshape(_core.contiguous(x), shape) if view is None else view  # type: ignore[return-value]


@native(np.ravel)
def ravel(a: Any, order: str = "C") -> Array:
    """The elements along one axis: a view, if they lie side by side."""
    if order not in ("C", "F"):
        raise Lacking
    a = operand(a) if order == "C" else _core.transpose(a)
    return _core.reshape(a if has_order(a, "C") else _core.contiguous(a), [-1])  # type: ignore[return-value]


@native(np.transpose, np.permute_dims)
def transpose(x: Any, /, axes: Any = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return _core.transpose(x, None if axes is None else _integers(axes))


permute_dims = transpose


@native(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    order = list(range(operand(a).ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return _core.transpose(a, order)


@native(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Array:
    """A view with the last two axes exchanged."""
    *batch, rows, columns = range(operand(x).ndim)
    return _core.transpose(x, [*batch, columns, rows])


@native(np.moveaxis)
def moveaxis(x: Any, /, source: Any, destination: Any) -> Array:
    """A view with some axes moved to other places, and the rest in their order."""
    ndim = operand(x).ndim
    moved, places = normalize_axis_tuple(source, ndim), normalize_axis_tuple(destination, ndim)
    at = dict(zip(places, moved, strict=True))
    rest = (axis for axis in range(ndim) if axis not in moved)
    return _core.transpose(x, [at[place] if place in at else next(rest) for place in range(ndim)])


@native(np.flip)
def flip(x: Any, /, axis: Any = None) -> Array:
    """A view with some axes, or all, running the other way."""
    return _core.flip(x, _axes(axis))


@native(np.flipud)
def flipud(m: Any) -> Array:
    """A view with the first axis running the other way."""
    return _core.flip(m, 0)


@native(np.fliplr)
def fliplr(m: Any) -> Array:
    """A view with the second axis running the other way."""
    return _core.flip(m, 1)


@native(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Array:
    """A view that is turned by `k` right angles, from the first of two axes towards the second."""
    m = operand(m)[...]
    first, second = normalize_axis_tuple(axes, m.ndim)
    for _ in range(k % 4):
        m = swapaxes(_core.flip(m, second), first, second)
    return m


@native(np.squeeze)
def squeeze(x: Any, /, axis: Any = None) -> Array:
    """A view without some axes of length 1, or without all."""
    return _core.squeeze(x, axis)


@native(np.expand_dims)
def expand_dims(x: Any, /, axis: Any = 0) -> Array:
    """A view with axes of length 1 at these places."""
    ndim = operand(x).ndim + len(_integers(axis))
    new = normalize_axis_tuple(axis, ndim)
    return operand(x)[(*(None if place in new else slice(None) for place in range(ndim)), ...)]


def _at_least(x: Any, ndim: int) -> Array:
    x = operand(x)
    return x if x.ndim >= ndim else reshape(x, (1,) * (ndim - x.ndim) + x.shape)


@native(np.atleast_1d)
def atleast_1d(*arrays: Any) -> Any:
    """Each array with at least one axis."""
    return _at_least(arrays[0], 1) if len(arrays) == 1 else tuple(_at_least(a, 1) for a in arrays)


@native(np.atleast_2d)
def atleast_2d(*arrays: Any) -> Any:
    """Each array with at least two axes."""
    return _at_least(arrays[0], 2) if len(arrays) == 1 else tuple(_at_least(a, 2) for a in arrays)


def _deep(x: Any) -> Array:
    x = _at_least(x, 2)
    return x[..., None] if x.ndim == 2 else x


@native(np.atleast_3d)
def atleast_3d(*arrays: Any) -> Any:
    """Each array with at least three axes."""
    return _deep(arrays[0]) if len(arrays) == 1 else tuple(map(_deep, arrays))


@native(np.broadcast_to)
def broadcast_to(x: Any, /, shape: Any, subok: bool = False) -> Array:
    """A view that repeats the elements along new axes, and those of length 1. It is read-only."""
    return _core.broadcast_to(x, shape)


@native(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any, subok: bool = False) -> tuple[Array, ...]:
    """Views of one shape."""
    ours = [operand(array) for array in arrays]
    shape = np.broadcast_shapes(*(array.shape for array in ours))
    return tuple(x if x.shape == shape else _core.broadcast_to(x, shape) for x in ours)


@native(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of a diagonal of two axes."""
    return _core.read_only(_core.diagonal(a, offset, axis1, axis2))


@native(np.diag)
def diag(v: Any, k: int = 0) -> Array:
    """A diagonal of a matrix, or the matrix that has a vector on a diagonal."""
    v = operand(v)
    if v.ndim == 2:
        return diagonal(v, k)
    (length,) = v.shape
    matrix = _core.zeros((length + abs(k),) * 2, v.dtype).to_device(v.device)
    _core.diagonal(matrix, k, 0, 1)[...] = v
    return matrix


@native(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Writes the main diagonal of a matrix."""
    if wrap or type(a) is not Array or a.ndim != 2 or np.shape(val) not in ((), (min(a.shape),)):
        raise Lacking
    _core.diagonal(a, 0, 0, 1)[...] = val


@native(np.concatenate)
def concat(arrays: Any, /, axis: int | None = 0, *, dtype: Any = None) -> Array:
    """The arrays one after another along an axis."""
    parts = list(arrays if type(arrays) in (list, tuple) else operand(arrays))
    if axis is None:
        parts, axis = [ravel(operand(part)) for part in parts], 0
    if dtype is not None:
        if not all(np.can_cast(operand(part).dtype, dtype, "same_kind") for part in parts):
            raise TypeError("the cast is not of the same kind")
        parts = [_core.copy(operand(part), dtype) for part in parts]
    return _core.concat(parts, axis)


concatenate = concat


def _parts(arrays: Any) -> list[Array]:
    return [
        operand(part) for part in (arrays if type(arrays) in (list, tuple) else operand(arrays))
    ]


@native(np.stack)
def stack(arrays: Any, /, axis: int = 0, *, dtype: Any = None) -> Array:
    """Arrays of one shape, one after another along a new axis."""
    parts = _parts(arrays)
    if len({part.shape for part in parts}) != 1:
        raise ValueError("the shapes differ")
    key = (*[slice(None)] * normalize_axis_index(axis, parts[0].ndim + 1), None)
    return concat([part[key] for part in parts], axis, dtype=dtype)


@native(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Array:
    """The arrays as rows, one below another."""
    return concat([_at_least(part, 2) for part in _parts(tup)], 0, dtype=dtype)


@native(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Array:
    """The arrays side by side."""
    parts = [_at_least(part, 1) for part in _parts(tup)]
    return concat(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


@native(np.dstack)
def dstack(tup: Any) -> Array:
    """The arrays one behind another, along the third axis."""
    return _core.concat([_deep(part) for part in _parts(tup)], 2)


@native(np.column_stack)
def column_stack(tup: Any) -> Array:
    """The arrays as columns, side by side."""
    return _core.concat([p if p.ndim > 1 else _at_least(p, 2).T for p in _parts(tup)], 1)


@native(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Array:
    """A copy with `values` at its end."""
    return concat([operand(arr), operand(values)], axis)


@native(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis, as views."""
    rows = moveaxis(operand(x), operator.index(axis), 0)
    return tuple(rows[place, ...] for place in range(len(rows)))


@native(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of the parts between indices, or of so many parts of nearly one length."""
    ary = operand(ary)
    axis, length = range(ary.ndim)[axis], ary.shape[axis]
    if np.ndim(indices_or_sections):
        ends = [0, *indices_or_sections, length]
    else:
        if (count := operator.index(indices_or_sections)) <= 0:
            raise ValueError("there are no parts")
        each, extra = divmod(length, count)
        ends = [0, *itertools.accumulate([each + 1] * extra + [each] * (count - extra))]
    return [ary[(*[slice(None)] * axis, slice(*pair))] for pair in itertools.pairwise(ends)]


@native(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of the parts between indices, or of so many parts of one length."""
    if not np.ndim(indices_or_sections) and operand(ary).shape[axis] % indices_or_sections:
        raise ValueError("the parts would differ in length")
    return array_split(ary, indices_or_sections, axis)


@native(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` between rows."""
    if operand(ary).ndim < 2:
        raise ValueError("it has no rows")
    return split(ary, indices_or_sections, 0)


@native(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` between columns, or of a vector."""
    if operand(ary).ndim < 1:
        raise ValueError("it has no axis")
    return split(ary, indices_or_sections, min(operand(ary).ndim - 1, 1))


@native(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    if operand(ary).ndim < 3:
        raise ValueError("it has no third axis")
    return split(ary, indices_or_sections, 2)


@native(np.roll)
def roll(x: Any, /, shift: Any, axis: Any = None) -> Array:
    """With the elements moved along some axes. Those that leave at one end come in at the other."""
    x = operand(x)
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    shifts, axes = _integers(shift), _integers(axis)
    count = max(len(shifts), len(axes))
    for by, along in zip(*(v * count if len(v) == 1 else v for v in (shifts, axes)), strict=True):
        x = _core.roll(x, by, along)
    return x if count else _core.copy(x)


@native(np.repeat)
def repeat(x: Any, /, repeats: Any, axis: int | None = None) -> Array:
    """Each slice along an axis so many times."""
    return _core.repeat(x, repeats, axis)


@native(np.tile)
def tile(x: Any, /, reps: Any) -> Array:
    """The whole array so many times along each of the last axes."""
    return _core.tile(x, reps)


@native(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Array:
    """With elements before and after each axis."""
    constant = options.pop("constant_values", 0) if mode == "constant" else 0
    if options or not isinstance(mode, str) or np.asarray(pad_width).dtype.kind != "i":
        raise Lacking
    widths = np.broadcast_to(pad_width, (operand(array).ndim, 2)).tolist()
    return _core.pad(array, widths, mode, constant)


@native(np.tril)
def tril(x: Any, /, k: int = 0) -> Array:
    """With zeros above a diagonal of the last two axes."""
    return _core.triangle(x, k, False)


@native(np.triu)
def triu(x: Any, /, k: int = 0) -> Array:
    """With zeros below a diagonal of the last two axes."""
    return _core.triangle(x, k, True)
