"""Runs a function that is written for NumPy on our arrays."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from . import _core
from ._core import Array, Invalid, Lacking
from ._fallback import is_sequence, rebuilt
from ._rebinding import Rebinding, globals_of

__all__ = ["accelerate"]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def accelerate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Makes a NumPy function run on the CPU, the GPU or both, planned and fused as a whole.

    NumPy's arrays among its arguments, in lists, tuples and dicts too, are borrowed for the call.
    What it wrote to them is there when it returns, and the arrays that it returns are NumPy's.
    If an argument is Breakeven's array already, the results stay Breakeven's.
    """
    rebinding = Rebinding(globals_of(function))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        call = _Call([args, kwargs])
        keeps_writes = True
        try:
            args, kwargs = call.lend()
            with rebinding:
                call.values.append(function(*args, **kwargs))
            call.evaluate()
        except KeyboardInterrupt:
            keeps_writes = False
            del call.values[2:]
            raise
        finally:
            call.give_back(keeps_writes)
        return call.values[2]

    return call


def _leaves(value: Any, seen: set[int]) -> Iterator[Any]:
    """The arrays in it, of either kind."""
    if type(value) is Array or type(value) is np.ndarray:
        yield value
    elif (isinstance(value, list | dict) or is_sequence(value)) and id(value) not in seen:
        seen.add(id(value))
        for item in list(value.values()) if isinstance(value, dict) else value:
            if type(item) is not float and type(item) is not int:
                yield from _leaves(item, seen)


def _replaced(value: Any, replace: Callable[[Any], Any], seen: set[int]) -> Any:
    """With its arrays replaced. A list or a dict changes in place, as its owner expects to see."""
    if type(value) is Array or type(value) is np.ndarray:
        return replace(value)
    if isinstance(value, list | dict):
        if id(value) not in seen:
            seen.add(id(value))
            for key, item in list(value.items()) if isinstance(value, dict) else enumerate(value):
                if type(item) is not float and (new := _replaced(item, replace, seen)) is not item:
                    value[key] = new
    elif is_sequence(value):
        items = [_replaced(item, replace, seen) for item in value]
        if any(new is not item for new, item in zip(items, value, strict=True)):
            return rebuilt(value, items)
    return value


def _overlapping(arrays: Iterable[Any]) -> Iterator[list[Any]]:
    """The arrays in groups, none of which reaches into another's memory."""
    arrays = list(arrays)
    if all(array.base is None for array in arrays):
        yield from ([array] for array in arrays)
        return
    group, reached = list[Any](), 0
    for (start, end), array in sorted(
        ((byte_bounds(a), a) for a in arrays), key=lambda pair: pair[0]
    ):
        if group and start >= reached:
            yield group
            group = []
        group.append(array)
        reached = max(reached, end)
    yield group


class _Call:
    """The arguments of a call, and then its result."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values
        arrays = list(_leaves(values, set()))
        self._converts = not any(type(array) is Array for array in arrays)
        theirs = {id(array): array for array in arrays if type(array) is np.ndarray}
        #: Ours for each of NumPy's arrays, and the other way round, by their identities.
        self._ours: dict[int, Array] = {}
        self._theirs: dict[int, Any] = {}
        for group in _overlapping(theirs.values()):
            try:
                loans = _core.from_numpy(group, "lent")
            except (Lacking, Invalid):
                # These stay NumPy's, and whatever meets them reads them there and then.
                continue
            self._ours.update(zip(map(id, group), loans, strict=True))
            self._theirs.update(zip(map(id, loans), group, strict=True))

    def lend(self) -> Any:
        return _replaced(self.values, lambda array: self._ours.get(id(array), array), set())

    def evaluate(self) -> None:
        """Computes the results and the writes as one program."""
        ours = (array for array in _leaves(self.values, set()) if type(array) is Array)
        results = [array for array in ours if id(array) not in self._theirs and self._converts]
        _core.evaluate([*results, *self._ours.values()], len(results))

    def give_back(self, keeps_writes: bool) -> None:
        """Ends each loan whatever happens, and has NumPy's arrays stand where ours do."""
        errors: list[BaseException] = []
        for loan in self._ours.values():
            try:
                loan._give_back(keeps_writes and not errors)
            except BaseException as error:
                errors.append(error)
        converts = self._converts and keeps_writes and not errors
        # Each array is held here, so that no other can take its identity meanwhile.
        converted: dict[int, tuple[Array, Any]] = {}

        def restored(array: Any) -> Any:
            if id(array) in self._theirs:
                return self._theirs[id(array)]
            if type(array) is not Array or not converts:
                return array
            if id(array) not in converted:
                converted[id(array)] = array, array._numpy()
            return converted[id(array)][1]

        _replaced(self.values, restored, set())
        if errors:
            raise errors[0]
