"""Binary morphology, and distances."""

import operator
from typing import Any

import numpy as np

from .. import _core
from .._core import Array, Lacking, operand
from ._calling import Cells, axes_of, cells, delivered, each, native

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_opening",
    "distance_transform_edt",
    "generate_binary_structure",
]


def generate_binary_structure(rank: int, connectivity: int) -> Any:
    """The neighbours along up to `connectivity` of `rank` axes at once, as a NumPy array."""
    steps = np.abs(np.indices((3,) * rank) - 1).sum(axis=0)
    return np.asarray(steps <= max(connectivity, 1))


def structure_for(image: Array, structure: Any, origin: Any = 0, axes: Any = None) -> Cells:
    """A structuring element, which by default connects through faces."""
    if image.ndim > 3:
        raise Lacking("more than three axes")
    if structure is None:
        structure = generate_binary_structure(len(axes_of(image, axes)), 1)
    members = np.asarray(structure, bool)
    return cells(image, axes, members.shape, members, origin)


def _mask(result: Array, output: Any) -> Any:
    """SciPy takes no type for a mask."""
    return delivered(result, output if isinstance(output, Array | np.ndarray) else None)


def _applied(
    name: str, input: Any, element: Any, iterations: Any, mask: Any, output: Any, outside: Any
) -> Any:
    image, count = operand(input), operator.index(iterations)
    structure, most = structure_for(image, *element), count if count > 0 else None
    return _mask(_core.morphology(image, name, structure, most, bool(outside), mask), output)


def _step(name: str, text: str) -> Any:
    def function(
        input: Any,
        structure: Any = None,
        iterations: int = 1,
        mask: Any = None,
        output: Any = None,
        border_value: int = 0,
        origin: Any = 0,
        brute_force: bool = False,
        *,
        axes: Any = None,
    ) -> Any:
        element = structure, origin, axes
        return _applied(name, input, element, iterations, mask, output, border_value)

    function.__name__ = function.__qualname__ = f"binary_{name}"
    function.__doc__ = text
    return native(function)


def _pair(name: str, text: str) -> Any:
    def function(
        input: Any,
        structure: Any = None,
        iterations: int = 1,
        output: Any = None,
        origin: Any = 0,
        mask: Any = None,
        border_value: int = 0,
        brute_force: bool = False,
        *,
        axes: Any = None,
    ) -> Any:
        element = structure, origin, axes
        return _applied(name, input, element, iterations, mask, output, border_value)

    function.__name__ = function.__qualname__ = f"binary_{name}"
    function.__doc__ = text
    return native(function)


binary_erosion = _step("erosion", "Keeps the voxels at which the whole structure is set.")
binary_dilation = _step("dilation", "Sets the structure round each voxel that is set.")
binary_opening = _pair("opening", "Erodes and then dilates, which removes what is thin.")
binary_closing = _pair("closing", "Dilates and then erodes, which fills narrow gaps.")


@native
def binary_fill_holes(
    input: Any, structure: Any = None, output: Any = None, origin: Any = 0, *, axes: Any = None
) -> Any:
    """Also sets the background that cannot be reached from outside the image."""
    image = operand(input)
    filled = _mask(_core.fill_holes(image, structure_for(image, structure, origin, axes)), output)
    return None if filled is output else filled


@native
def distance_transform_edt(
    input: Any,
    sampling: Any = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
) -> Any:
    """The exact distance from each voxel to the nearest zero, or infinity if there is none."""
    if return_indices or not return_distances or indices is not None:
        raise Lacking("the indices")
    if distances is not None and distances.dtype != np.float64:
        raise TypeError(f"distances are float64, not {distances.dtype}")
    image = operand(input)
    image = image if image.ndim else image.reshape(1)
    steps = each(1.0 if sampling is None else sampling, image.ndim)
    found = delivered(_core.distance_transform(image, steps), distances)
    return found if distances is None else None
