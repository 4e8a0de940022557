"""What `x.flags` gives."""

from typing import Any

from ._core import Array
from ._interchange import has_order


class Flags:
    """NumPy's flags for an array's memory. The usual ones are known without computing it.

    Dask looks at those of every slice, which would otherwise compute all that it is a slice of.
    """

    def __init__(self, array: Array) -> None:
        self._array = array

    def __getattr__(self, name: str) -> Any:
        array = object.__getattribute__(self, "_array")
        match name:
            case "owndata":
                return False
            case "c_contiguous" | "contiguous" | "f_contiguous" if array.device == "cpu":
                return has_order(array, name[0])
            case _:
                return getattr(array._view().flags, name)

    def __getitem__(self, key: str) -> bool:
        return self._array._view().flags[key]  # type: ignore[index]

    def __setitem__(self, key: str, value: bool) -> None:
        self._array._view().flags[key] = value  # type: ignore[index]

    def __eq__(self, other: object) -> bool:
        theirs = other._array._view().flags if isinstance(other, Flags) else other
        return self._array._view().flags == theirs

    def __repr__(self) -> str:
        return repr(self._array._view().flags)
