"""Shares a machine's GPUs among its workers, with no word between them.

A worker locks a file that is named after its GPU. The lock ends with the process, however that
ends, so the worker that replaces it finds the same GPU free.
"""

import itertools
import os
import pathlib
import socket
import subprocess
import urllib.parse
from typing import Any

import locket

#: For as long as the process lives.
_LOCKS: list[Any] = []


def _installed() -> list[str]:
    """The UUIDs of the GPUs. Asking CUDA would have it read `CUDA_VISIBLE_DEVICES`, for good."""
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [word for word in listing.stdout.split() if word.startswith("GPU-")]


def _visible(installed: list[str]) -> list[str]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return installed
    # CUDA reads the list up to the first entry that is wrong, such as -1.
    names = (name.strip() for name in listed.split(","))
    return list(itertools.takewhile(lambda name: name[:1].isalnum(), names))


def take_one(folder: pathlib.Path) -> None:
    """Puts first in `CUDA_VISIBLE_DEVICES` the first of the GPUs that have the fewest workers."""
    installed = _installed()
    visible = _visible(installed)
    if not visible:
        return
    # In two containers one number may name different GPUs, and several machines may see the folder.
    uuids = {str(number): uuid for number, uuid in enumerate(installed)}
    for seat in itertools.count():
        for place, name in enumerate(visible):
            file = urllib.parse.quote(f"{socket.gethostname()}-{uuids.get(name, name)}-{seat}", "")
            lock = locket.lock_file(str(folder / f"breakeven-{file}.lock"), timeout=0)
            try:
                lock.acquire()
            except locket.LockError:
                continue
            _LOCKS.append(lock)
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(visible[place:] + visible[:place])
            return
