"""Products of vectors, matrices and tensors."""

import functools
import string
from typing import Any

import numpy as np

from . import _core
from ._core import FUNCTIONS, Array, Lacking, along, operand
from ._fallback import native
from ._shaping import moveaxis, ravel, stack

__all__ = [
    "cross",
    "dot",
    "einsum",
    "inner",
    "matmul",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
]


def _total(x: Array, axis: Any) -> Array:
    """The sum in the elements' own type."""
    total = along("sum", x, axis)
    return total if total.dtype == x.dtype else _core.as_result(_core.copy(total, x.dtype))


def _contract(a: Array, b: Array, first: list[int], second: list[int]) -> Array:
    """The sums of products over these axes. Vectors and matrices take the quicker way of `@`."""
    if len(first) == len(second) == 1 and 0 < a.ndim < 3 and 0 < b.ndim < 3:
        own, its = range(a.ndim)[first[0]], range(b.ndim)[second[0]]
        return _core.matmul(a if own == a.ndim - 1 else a.T, b.T if its else b)
    return _core.tensordot(a, b, first, second)


@native(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Array:
    """The matrix product of the last two axes, with the others broadcast."""
    return _core.matmul(x1, x2)


@native(np.dot)
def dot(a: Any, b: Any) -> Array:
    """The sums of products over the last axis of `a` and the last but one of `b`."""
    a, b = operand(a), operand(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return _core.matmul(a, b) if b.ndim <= 2 else _core.tensordot(a, b, [-1], [-2])


@native(np.vdot)
def vdot(a: Any, b: Any, /) -> Array:
    """The sum of the products of all elements."""
    return _core.matmul(ravel(operand(a)), ravel(operand(b)))


@native(np.inner)
def inner(a: Any, b: Any, /) -> Array:
    """The sums of products over the last axes."""
    a, b = operand(a), operand(b)
    return a * b if a.ndim == 0 or b.ndim == 0 else _contract(a, b, [-1], [-1])


@native(np.outer)
def outer(a: Any, b: Any) -> Array:
    """The product of each element of `a` with each of `b`."""
    a, b = operand(a), operand(b)
    return (a if a.ndim == 1 else ravel(a))[:, None] * (b if b.ndim == 1 else ravel(b))


@native(np.linalg.outer)
def _outer_of_vectors(x1: Any, x2: Any, /) -> Array:
    if (operand(x1).ndim, operand(x2).ndim) != (1, 1):
        raise ValueError("it takes vectors")
    return outer(x1, x2)


@native(np.tensordot, np.linalg.tensordot)
def tensordot(x1: Any, x2: Any, /, axes: Any = 2) -> Array:
    """The sums of products over the last `axes` of `x1` and the first of `x2`, or two lists."""
    if isinstance(axes, int | np.integer):
        axes = range(-int(axes), 0), range(axes)
    first, second = (list(own) if np.iterable(own) else [int(own)] for own in axes)
    return _contract(operand(x1), operand(x2), first, second)


@native(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """The dot products of the vectors along an axis."""
    first, second = operand(x1), operand(x2)
    if axis != -1 or not (first.ndim and second.ndim):
        first, second = moveaxis(first, axis, -1), moveaxis(second, axis, -1)
    if second.ndim == 1:
        return _core.matmul(first, second)
    if first.shape[-1] != second.shape[-1]:
        raise ValueError("the vectors differ in length")
    return _total(first * second, -1)


@native(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The sum of a diagonal."""
    return along("sum", _core.diagonal(a, offset, axis1, axis2), -1)


@native(np.cross)
def cross(a: Any, b: Any) -> Array:
    """The cross products of vectors of three elements along the last axis."""
    a, b = operand(a), operand(b)
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise Lacking
    return stack(
        [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], -1
    )


@native(np.linalg.cross)
def _cross_in_space(x1: Any, x2: Any, /) -> Array:
    if operand(x1).shape[-1:] != (3,) or operand(x2).shape[-1:] != (3,):
        raise ValueError("it takes vectors of three elements")
    return cross(x1, x2)


@functools.lru_cache(256)
def _letters(subscripts: str) -> tuple[list[str], str, list[str]]:
    """Those of each operand, those of the result, and those that are summed over."""
    given, arrow, kept = subscripts.replace(" ", "").partition("->")
    terms, letters = given.split(","), given.replace(",", "")
    kept = kept if arrow else "".join(sorted(x for x in letters if letters.count(x) == 1))
    if not letters.isalpha() or any(len(set(term)) < len(term) for term in (*terms, kept)):
        raise Lacking
    if not set(kept) <= set(letters):
        raise ValueError("the result has a letter that no operand has")
    return terms, kept, [letter for letter in dict.fromkeys(letters) if letter not in kept]


@functools.lru_cache(256)
def _contraction(subscripts: str) -> tuple[list[int], list[int], list[int]] | None:
    """If it sums over just what two operands share: those axes of each, and the result's order."""
    terms, kept, summed = _letters(subscripts)
    if len(terms) != 2 or not summed or set(summed) != set(terms[0]) & set(terms[1]):
        return None
    first, second = ([term.index(letter) for letter in summed] for term in terms)
    left = [letter for letter in "".join(terms) if letter in kept]
    return first, second, [left.index(letter) for letter in kept]


@functools.lru_cache(256)
def _spelled_out(subscripts: str, ndims: tuple[int, ...]) -> str:
    """With spare letters for the axes that `...` stands for, which broadcast from the right."""
    given, arrow, kept = subscripts.replace(" ", "").partition("->")
    terms, spare = given.split(","), [x for x in string.ascii_letters if x not in subscripts]
    counts = [n + 3 - len(t) if "..." in t else 0 for t, n in zip(terms, ndims, strict=True)]
    most = max(counts)
    if min(counts) < 0 or most > len(spare) or (arrow and most and "..." not in kept):
        raise ValueError("the letters do not fit the operands")
    if not arrow:
        kept = "..." + "".join(sorted(x for x in given if x.isalpha() and given.count(x) == 1))
    *terms, kept = (
        term.replace("...", "".join(spare[most - count : most]), 1)
        for term, count in zip((*terms, kept), (*counts, most), strict=True)
    )
    return f"{','.join(terms)}->{kept}"


@native(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, dtype: Any = None, optimize: Any = False) -> Array:
    """The sums of products that Einstein's notation names, with each letter once in an operand."""
    if not isinstance(subscripts, str):
        raise Lacking
    arrays = list(map(operand, operands))
    if "..." in subscripts:
        subscripts = _spelled_out(subscripts, tuple(array.ndim for array in arrays))
    if dtype is not None:
        if not all(np.can_cast(array.dtype, dtype) for array in arrays):
            raise TypeError("the cast is not safe")
        arrays = [x if x.dtype == dtype else _core.copy(x, dtype) for x in arrays]
    terms, kept, summed = _letters(subscripts)
    if [array.ndim for array in arrays] != list(map(len, terms)):
        raise ValueError("the letters do not fit the operands")
    if contraction := _contraction(subscripts):
        first, second, order = contraction
        product = _contract(arrays[0], arrays[1], first, second)
        return _core.transpose(product, order) if len(order) > 1 else product

    # A product of broadcasts is fused with its sum, and so is never stored.
    every, factors = [*kept, *summed], []
    for array, term in zip(arrays, terms, strict=True):
        ordered = _core.transpose(array, [term.index(letter) for letter in every if letter in term])
        factors.append(
            ordered[(*(slice(None) if letter in term else None for letter in every), ...)]
        )
    product = factors[0]
    for factor in factors[1:]:
        product = FUNCTIONS["multiply"](product, factor)
    return _total(product, tuple(range(len(kept), len(every)))) if summed else product
