"""Introduces our arrays to Dask and xarray, whichever is imported first, and imports neither.

Importing one of the modules here makes the introduction.
"""

import importlib
import importlib.abc
import importlib.machinery
import sys
import types
import warnings
from typing import Any

#: The module here for each of theirs.
_MODULES = {"dask": "tasks", "dask.array": "chunks", "distributed": "workers", "xarray": "labelled"}


def _introduce(name: str) -> None:
    try:
        importlib.import_module(f"{__name__}.{_MODULES[name]}")
    except (ImportError, AttributeError) as error:
        # A program that uses both libraries, but not together, must still run.
        message = f"Breakeven's arrays may not work in this version of {name}: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


class _Loader:
    """Stands for a module's own loader until that has run it."""

    def __init__(self, spec: importlib.machinery.ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: types.ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _introduce(self._spec.name)


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        if fullname not in _MODULES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = (
                finder.find_spec(fullname, path, target) if hasattr(finder, "find_spec") else None
            )
            if spec is not None:
                # A mere folder of that name has no loader.
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


def watch() -> None:
    """Makes the introductions that are due, and the others when their libraries are imported."""
    sys.meta_path.insert(0, _Finder())
    for name in _MODULES:
        if sys.modules.get(name) is not None:
            _introduce(name)
