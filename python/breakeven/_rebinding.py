"""Has `np.zeros` and its like make our arrays within an accelerated function.

NumPy's protocols pass a call on to us only if an argument is ours, which that of `np.zeros` is not.
So during the call, the names by which the function's module knows NumPy stand for a stand-in. NumPy
itself and other modules stay as they are, and other threads get NumPy's own functions through it.
"""

import functools
import inspect
import os
import threading
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _fallback, _namespace
from ._core import Array

_CREATING = "arange array empty eye full identity indices linspace ones tri zeros"
_CONVERTING = "asanyarray asarray ascontiguousarray asfortranarray"


class _Thread(threading.local):
    #: The accelerated calls that it is in.
    depth = 0


THREAD = _Thread()


def _keeping_aliases(original: Callable[..., Any]) -> Callable[..., Any]:
    """A conversion that leaves NumPy's array as it is, since the result has to be that array."""
    ours = _fallback.NATIVE[original]

    def convert(a: Any, *args: Any, **kwargs: Any) -> Any:
        is_free = type(a) is Array or isinstance(a, list | tuple | range)
        return (ours if is_free else original)(a, *args, **kwargs)

    return convert


@functools.cache
def _stand_ins() -> dict[int, Any]:
    """What stands in for NumPy, and for each of those functions, by the original's identity."""
    ours = {name: _fallback.NATIVE[getattr(np, name)] for name in _CREATING.split()}
    ours |= {name: _keeping_aliases(getattr(np, name)) for name in _CONVERTING.split()}
    ours["isscalar"] = _fallback.NATIVE[np.isscalar]
    functions = {id(getattr(np, name)): _switching(getattr(np, name), ours[name]) for name in ours}
    others = {"ndarray": _namespace.ndarray, "random": _namespace.adapted(np.random)}

    def look_up(name: str) -> Any:
        return (THREAD.depth and others.get(name)) or getattr(np, name)

    module = types.ModuleType(np.__name__)
    vars(module).update(
        {k: functions.get(id(v), v) for k, v in vars(np).items() if k not in others}
    )
    vars(module)["__getattr__"] = look_up
    return functions | {id(np): module}


def _switching(original: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        return (ours if THREAD.depth else original)(*args, **kwargs)

    return call


def globals_of(function: Any) -> dict[str, Any]:
    """Those of the module in which a function, a method or a callable object is written."""
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    found = getattr(function, "__globals__", None) or getattr(
        type(function).__call__, "__globals__", {}
    )
    return {} if found.get("__name__", "").partition(".")[0] in ("numpy", "breakeven") else found


class Rebinding:
    """The stand-ins in one module, for as long as any accelerated call of it is under way."""

    _lock = threading.Lock()
    #: By the identity of a module's globals: the calls under way, and what the names stood for.
    _active: dict[int, tuple[int, dict[str, Any]]] = {}  # noqa: RUF012

    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names

    def __enter__(self) -> None:
        stand_ins, names = _stand_ins(), self._names
        with self._lock:
            calls, originals = self._active.get(id(names), (0, {}))
            if not calls:
                originals = {name: it for name, it in names.copy().items() if id(it) in stand_ins}
                names.update({name: stand_ins[id(it)] for name, it in originals.items()})
            self._active[id(names)] = calls + 1, originals
        THREAD.depth += 1

    def __exit__(self, *_: object) -> None:
        THREAD.depth -= 1
        stand_ins, names = _stand_ins(), self._names
        with self._lock:
            calls, originals = self._active.pop(id(names))
            if calls > 1:
                self._active[id(names)] = calls - 1, originals
                return
            for name, original in originals.items():
                if names.get(name) is stand_ins[id(original)]:
                    names[name] = original


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(Rebinding, "_lock", threading.Lock()))
