"""Resampling, by the nearest sample or linearly."""

from typing import Any

import numpy as np

from .. import _core
from .._core import Array, Lacking, operand
from ._calling import delivered, each, native, reals, type_of

__all__ = ["affine_transform", "zoom"]


def _image(input: Any, order: int) -> Array:
    image = operand(input)
    if order not in (0, 1):
        raise Lacking(f"order={order}; it has 0 and 1")
    if not image.ndim:
        raise ValueError("an image has at least one axis")
    return image


@native
def zoom(
    input: Any,
    zoom: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Any:
    """The image with each length times `zoom`. Orders above 1 run on SciPy."""
    image = _image(input, order)
    lengths = zip(image.shape, each(zoom, image.ndim), strict=True)
    shape = [round(float(length * factor)) for length, factor in lengths]
    how = mode, cval, type_of(output, image.dtype)
    return delivered(_core.zoom(image, shape, bool(grid_mode), order == 1, how), output)


@native
def affine_transform(
    input: Any,
    matrix: Any,
    offset: Any = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Any:
    """The image at `matrix @ index + offset`, for each index. Orders above 1 run on SciPy."""
    image, matrix = _image(input, order), reals(matrix)
    axes = image.ndim
    if matrix.shape == (axes + 1, axes + 1) and matrix[axes].tolist() == [0] * axes + [1]:
        matrix = matrix[:axes]
    if matrix.shape == (axes, axes + 1):
        matrix, offset = matrix[:, :axes], matrix[:, axes]
    if matrix.shape not in ((axes,), (axes, axes)):
        raise ValueError(f"a matrix of {matrix.shape} does not fit {axes} axes")
    factors = (np.diag(matrix) if matrix.ndim == 1 else matrix).ravel().tolist()
    if output_shape is None:
        output_shape = output.shape if isinstance(output, Array | np.ndarray) else image.shape
    shifts, how = each(reals(offset), axes), (mode, cval, type_of(output, image.dtype))
    moved = _core.affine_transform(image, factors, shifts, list(output_shape), order == 1, how)
    return delivered(moved, output)
