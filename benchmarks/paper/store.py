"""Finished cells on disk, so that a run can stop at any time and resume."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

Arrays = dict[str, Any]


class OutOfTime(Exception):
    """The time allowed has passed, and more work was about to start."""


class Store:
    """A folder of cells. A file's name holds a hash of its settings, so no budget reads another's.

    No work starts after `minutes`, except that a run always gets one piece of work done.
    """

    def __init__(self, folder: Path, minutes: float = np.inf) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        #: The wall and CPU seconds of each cell that was asked for, whenever it was computed.
        self.seconds: dict[str, Any] = {}
        self._deadline = time.monotonic() + 60 * minutes
        self._has_worked = False

    def path(self, name: str, settings: Any, suffix: str = ".npz") -> Path:
        digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:10]
        return self.folder / f"{name}-{digest}{suffix}"

    def cell(self, name: str, settings: Any, compute: Callable[[], Arrays]) -> Arrays:
        """Return the saved arrays of a cell, computing them first if there are none."""
        path = self.path(name, settings)
        if not path.exists():
            self.check_time()
            start = clocks()
            arrays = compute()
            # A cell that was itself resumed adds the time that it took in earlier runs.
            arrays["seconds"] = arrays.get("seconds", 0) + clocks() - start
            with self.writing(path) as file:
                np.savez(file, **arrays)
            print(f"{name}: {arrays['seconds'][0]:.0f} s", flush=True)
        with np.load(path) as saved:
            arrays = dict(saved)
        self.seconds[name] = arrays["seconds"]
        return arrays

    @contextmanager
    def writing(self, path: Path) -> Iterator[IO[bytes]]:
        """Open a file that appears under its name only once it is complete."""
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
        self._has_worked = True

    def check_time(self) -> None:
        if self._has_worked and time.monotonic() >= self._deadline:
            raise OutOfTime


def clocks() -> Any:
    """Return the wall clock and this process's CPU clock, in seconds."""
    return np.array([time.perf_counter(), time.process_time()])
