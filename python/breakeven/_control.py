"""Where and when work runs."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core, _fallback
from ._core import evaluate, trim, wait

__all__ = ["Plan", "evaluate", "explain", "on", "strict", "trim", "wait"]


@contextlib.contextmanager
def on(placement: str) -> Iterator[None]:
    """Runs what this thread evaluates meanwhile on "auto", "cpu", "gpu" or "both".

    It never changes a result. Work is placed when it is evaluated, not when it is written.
    """
    outer = _core.swap_placement(placement)
    try:
        yield
    finally:
        _core.swap_placement(outer)


@contextlib.contextmanager
def strict() -> Iterator[None]:
    """Has whatever would run on NumPy raise `FallbackError` instead, in this thread."""
    outer, _fallback.THREAD.is_strict = _fallback.THREAD.is_strict, True
    try:
        yield
    finally:
        _fallback.THREAD.is_strict = outer


class Plan:
    """Where each stage of a program would run, and what that would cost. It prints as a table."""

    __module__ = "breakeven"

    #: Each has `name`, `len`, `placement`, `seconds`, `uploaded_bytes` and `downloaded_bytes`.
    stages: list[dict[str, Any]]
    seconds: float
    first_use_seconds: float
    pcie_bytes: int
    all_cpu_seconds: float
    all_gpu_seconds: float | None
    machine: str

    def __init__(self, text: str, fields: dict[str, Any]) -> None:
        vars(self).update(fields, _text=text)

    def __repr__(self) -> str:
        return vars(self)["_text"].rstrip()


def explain(*arrays: Any, gpu: str | os.PathLike[str] | None = None) -> Plan:
    """Predicts how arrays would be computed and brought to the host, without computing them.

    With `gpu`, it predicts for this machine's CPU with that card: one that is built in, such as
    "h100" or "rtx4090", or that of a machine profile which `breakeven devices --json` wrote.
    """
    ours = [_core.operand(x) if isinstance(x, np.generic) else x for x in arrays]
    try:
        text, fields = _core.explain(ours, None if gpu is None else os.fspath(gpu))
    except _core.Invalid as error:
        raise ValueError(*error.args) from None
    return Plan(text, json.loads(fields))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_core.before_fork, after_in_child=_core.after_fork)
