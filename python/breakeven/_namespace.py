"""The rest of NumPy's names, so that `import breakeven as np` runs any script."""

import functools
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import types
from typing import Any

import numpy as np

from . import _fallback
from ._core import Array


class _Subclass(type):
    """That of a subclass which stands for its base, and so has all of the base's instances."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(type(instance), cls)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return (cls.__base__ if cls.__module__ == __name__ else cls) in subclass.__mro__


def _writing(method: Any) -> Any:
    """A method that draws into `out`, which may be ours."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        is_ours = type(kwargs.get("out")) is Array
        return _fallback.run(method, args, kwargs) if is_ours else method(*args, **kwargs)

    return call


# NumPy shuffles any other sequence by swapping its items, which for views of rows loses half.
class Generator(np.random.Generator, metaclass=_Subclass):
    """NumPy's generator, whose methods that work in place take our arrays too."""

    def shuffle(self, x: Any, axis: int = 0) -> None:
        _fallback.run(super().shuffle, (x, axis), {})

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        return _fallback.run(super().permuted, (x,), {"axis": axis, "out": out})

    random = _writing(np.random.Generator.random)
    standard_exponential = _writing(np.random.Generator.standard_exponential)
    standard_gamma = _writing(np.random.Generator.standard_gamma)
    standard_normal = _writing(np.random.Generator.standard_normal)


class RandomState(np.random.RandomState, metaclass=_Subclass):
    """NumPy's older generator, which shuffles our arrays too."""

    def shuffle(self, x: Any) -> None:
        _fallback.run(super().shuffle, (x,), {})


def lent(value: Any) -> Any:
    """For one of NumPy's generators, one of ours that shares its state."""
    return Generator(value.bit_generator) if type(value) is np.random.Generator else value


def default_rng(seed: Any = None) -> np.random.Generator:
    """NumPy's generator for this seed."""
    generator = np.random.default_rng(seed)
    return generator if generator is seed else Generator(generator.bit_generator)


def adapted(value: Any) -> Any:
    """What stands here for one of NumPy's attributes."""
    if isinstance(value, types.ModuleType):
        return _module(value)
    for ours in (default_rng, Generator, RandomState):
        if value is getattr(np.random, ours.__name__):
            return ours
    # A ufunc finds its own way to us, and a class or a constant is the same here.
    if not callable(value) or inspect.isclass(value) or isinstance(value, np.ufunc):
        return value
    return _fallback.NATIVE.get(value) or _on_numpy(value)


def _on_numpy(function: Any) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return _fallback.run(function, args, kwargs)

    return call


@functools.cache
def _module(original: types.ModuleType) -> types.ModuleType:
    module = types.ModuleType(original.__name__.replace("numpy", "breakeven", 1), original.__doc__)

    def look_up(name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        return vars(module).setdefault(name, adapted(getattr(original, name)))

    vars(module).update(__getattr__=look_up, __dir__=lambda: dir(original))
    return module


class Submodules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Lets `import breakeven.linalg` and its like find what stands for NumPy's."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        package, _, name = fullname.partition(".")
        is_numpys = package == "breakeven" and name and not name.startswith("_")
        if is_numpys and importlib.util.find_spec(f"numpy.{name}"):
            return importlib.machinery.ModuleSpec(fullname, self, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _module(importlib.import_module(spec.name.replace("breakeven", "numpy", 1)))

    def exec_module(self, module: types.ModuleType) -> None:
        """It has nothing to run."""


class _AnyArray(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        is_ours = type(instance) is Array and not instance._is_scalar
        return is_ours or isinstance(instance, np.ndarray)

    def __getattr__(cls, name: str) -> Any:
        return getattr(np.ndarray, name)


class ndarray(metaclass=_AnyArray):
    """For `isinstance`: an array of ours, or of NumPy's. Calling it makes one of NumPy's."""

    __module__ = "breakeven"

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return np.ndarray(*args, **kwargs)

    def __class_getitem__(cls, parameters: Any) -> Any:
        return np.ndarray[parameters]
