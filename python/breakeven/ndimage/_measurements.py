"""Connected components, and statistics by label."""

from typing import Any

import numpy as np

from .. import _core
from .._core import Array, Lacking, operand
from ._calling import delivered, native, type_of
from ._morphology import structure_for

__all__ = [
    "label",
    "maximum",
    "mean",
    "minimum",
    "standard_deviation",
    "sum",
    "sum_labels",
    "variance",
]


@native
def label(input: Any, structure: Any = None, output: Any = None) -> Any:
    """Numbers the connected components in the order of their first voxels, and counts them."""
    image = operand(input)
    cells = structure_for(image, structure)
    if any(length != 3 for length in cells[0]):
        raise ValueError("a structure has the length 3 along each axis")
    labels, number = _core.label(image, cells)
    count, dtype = int(number), type_of(output, labels.dtype)
    if np.array(count).astype(dtype) != count:
        raise ValueError(f"{dtype} cannot hold {count} labels")
    result = delivered(labels, output)
    return count if result is output else (result, count)


def _statistic(name: str, ours: str, text: str) -> Any:
    def function(input: Any, labels: Any = None, index: Any = None) -> Any:
        values = operand(input)
        if labels is None:
            return getattr(values, ours)()
        regions: Array = operand(labels)
        if index is None:
            regions, index = regions > 0, 1
        wanted = np.asarray(index)
        if not np.array_equal(wanted.astype(np.int64), wanted):
            raise Lacking("labels that are not whole numbers")
        shape = np.broadcast_shapes(values.shape, regions.shape)
        values, regions = (_core.broadcast_to(it, shape) for it in (values, regions))
        found = _core.by_label(values, ours, regions, wanted.astype(np.int64).ravel().tolist())
        if wanted.ndim:
            return found.reshape(wanted.shape)
        if ours in ("sum", "mean"):
            # For one label, SciPy gives the type that NumPy would.
            found = found.astype(getattr(np.zeros(1, values.dtype), ours)().dtype)
        return found[0]

    function.__name__, function.__qualname__, function.__doc__ = name, name, text
    return native(function)


sum_labels = _statistic("sum_labels", "sum", "The sum under each label of `index`.")
sum = sum_labels
mean = _statistic("mean", "mean", "The mean under each label of `index`.")
variance = _statistic("variance", "var", "The variance under each label of `index`.")
standard_deviation = _statistic("standard_deviation", "std", "The root of that.")
minimum = _statistic("minimum", "min", "The least under each label of `index`.")
maximum = _statistic("maximum", "max", "The greatest under each label of `index`.")
