"""Where the time went, by line of Python."""

import bisect
import collections
import contextlib
import dataclasses
import linecache
import os
import sys
import time
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core, _fallback

__all__ = ["Line", "Profile", "profile"]

#: Frames in these folders are nobody's own lines.
_LIBRARIES = (os.path.dirname(__file__) + os.sep, os.path.dirname(np.__file__) + os.sep)


@dataclasses.dataclass
class Line:
    """What one line caused. A fused stage counts for the line of its last operation."""

    file: str
    number: int
    #: Each with its name, its number of elements, and where it ran.
    stages: list[tuple[str, int, str]] = dataclasses.field(default_factory=list)
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0
    compiles: int = 0
    #: The name of each function that ran on NumPy.
    fallbacks: list[str] = dataclasses.field(default_factory=list)
    #: The wall time of each phase, such as "cpu", "kernel", "compile" or "numpy". They may overlap.
    phases: dict[str, float] = dataclasses.field(default_factory=dict)
    #: The time during which any of them was under way.
    seconds: float = 0.0


class Profile:
    """What `profile` recorded, once its block has ended. It prints as a table."""

    def __init__(self) -> None:
        #: In the order in which they were first reached.
        self.lines: list[Line] = []
        self.seconds = 0.0

    @property
    def fallbacks(self) -> list[str]:
        """The name of each function that ran on NumPy."""
        return [name for line in self.lines for name in line.fallbacks]

    def __repr__(self) -> str:
        rows = [f"A profile of {self.seconds * 1e3:.3g} ms"]
        for line in self.lines:
            place = f"{os.path.basename(line.file)}:{line.number}"
            source = linecache.getline(line.file, line.number).strip()
            rows.append(f"{line.seconds * 1e3:9.3f} ms  {place}  {source}".rstrip())
            rows.extend(f"{'':14}{detail}" for detail in _details(line))
        return "\n".join(rows)


def _details(line: Line) -> Iterator[str]:
    for (name, length, place), count in collections.Counter(line.stages).items():
        yield f"{count} x {name} of {length:,} on {place}"
    for direction, size in (("up", line.uploaded_bytes), ("down", line.downloaded_bytes)):
        if size:
            yield f"{size / 2**20:,.2f} MiB {direction}loaded"
    if line.compiles:
        yield f"{line.compiles} x compile, {line.phases['compile'] * 1e3:.3g} ms"
    for name, count in collections.Counter(line.fallbacks).items():
        yield f"{count} x {name} fell back on NumPy"


def _covered(spans: list[tuple[float, float]]) -> float:
    """The time during which at least one span is under way."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total, reached = total + max(end - max(start, reached), 0.0), max(reached, end)
    return total


class _Recorder:
    def __init__(self) -> None:
        self.lines: dict[tuple[str, int], Line] = {}
        #: The marks at which the line changed, and the line from each on.
        self.marks: list[int] = []
        self.marked: list[Line] = []

    def current_line(self) -> Line:
        frame: types.FrameType = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
            frame = frame.f_back
        key = frame.f_code.co_filename, frame.f_lineno
        return self.lines.get(key) or self.lines.setdefault(key, Line(*key))

    def on_call(self, mark: int) -> None:
        line = self.current_line()
        if not self.marked or self.marked[-1] is not line:
            self.marks.append(mark)
            self.marked.append(line)

    def on_fallback(self, name: str, seconds: float) -> None:
        line = self.current_line()
        line.fallbacks.append(name)
        line.phases["numpy"] = line.phases.get("numpy", 0.0) + seconds
        line.seconds += seconds

    def line_at(self, mark: int) -> Line:
        place = bisect.bisect_right(self.marks, mark)
        earlier = "(written before the profile)", 0
        return self.marked[place - 1] if place else self.lines.setdefault(earlier, Line(*earlier))

    def finish(self, recording: Any) -> list[Line]:
        stages, transfers, spans = recording.finish()
        for mark, *stage in stages:
            self.line_at(mark).stages.append(tuple(stage))
        for mark, direction, size in transfers:
            line = self.line_at(mark)
            line.uploaded_bytes += size * (direction == "upload")
            line.downloaded_bytes += size * (direction == "download")
        times: dict[int, dict[str, list[tuple[float, float]]]] = {}
        for mark, phase, start, end in spans:
            line = self.line_at(mark)
            line.compiles += phase == "compile"
            times.setdefault(id(line), {}).setdefault(phase, []).append((start, end))
        for line in self.lines.values():
            phases = times.get(id(line), {})
            line.phases |= {phase: _covered(own) for phase, own in phases.items()}
            line.seconds += _covered([span for own in phases.values() for span in own])
        return [line for line in self.lines.values() if line.phases or line.stages]


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Records this thread's stages, transfers, compiles and fall-backs, by line of Python.

    Lazy work is recorded if it is evaluated within the block. Small operations are done at once,
    and are not recorded.
    """
    result, recorder, began = Profile(), _Recorder(), time.perf_counter()
    recording = _core.Recording(recorder.on_call)
    outer = _core.swap_recording(recording), _fallback.THREAD.observer
    _fallback.THREAD.observer = recorder.on_fallback
    try:
        yield result
    finally:
        _core.swap_recording(outer[0])
        _fallback.THREAD.observer = outer[1]
        result.lines = recorder.finish(recording)
        result.seconds = time.perf_counter() - began
