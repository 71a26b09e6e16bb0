"""What a subprocess is doing and until when, in memory that its supervisor can read."""

from __future__ import annotations

import ctypes
import mmap
import time
from pathlib import Path

# Our own work between hook calls, such as training a tiny model, may take this long.
_OWN_WORK_SECONDS = 600.0

# An activity, its limit, and the seconds that it has left.
Paused = tuple[bytes, float, float]


class _Beat(ctypes.Structure):
    _fields_ = [
        ("deadline", ctypes.c_double),
        ("limit", ctypes.c_double),
        ("activity", ctypes.c_char * 64),
    ]


class Heartbeat:
    """A deadline and the name of the hook that has to meet it, shared through the file `path`."""

    def __init__(self, seconds: float, path: Path | None = None) -> None:
        self.seconds = seconds
        self._beat, self._own_work = _Beat(), self._unnamed(_OWN_WORK_SECONDS)
        if path is not None:
            with path.open("a+b") as file:
                file.truncate(ctypes.sizeof(_Beat))
                self._beat = _Beat.from_buffer(mmap.mmap(file.fileno(), 0))
        self.own_work()

    @property
    def activity(self) -> str:
        """The hook that is running, or nothing during the harness's own work."""
        return str(self._beat.activity, "ascii")

    @property
    def limit(self) -> float:
        """The seconds that the activity was given."""
        return float(self._beat.limit)

    @property
    def is_overdue(self) -> bool:
        return bool(time.monotonic() > self._beat.deadline)

    def enter(self, activity: str, slowness: float = 1) -> Paused:
        """Start the clock for `activity`, and return what `leave` needs to undo that."""
        beat, limit = self._beat, self.seconds * slowness
        name = beat.activity
        outer = (name, beat.limit, beat.deadline - time.monotonic()) if name else self._own_work
        self.leave((activity.encode(), limit, limit))
        return outer

    def leave(self, outer: Paused) -> None:
        beat = self._beat
        beat.deadline = time.monotonic() + outer[2]
        beat.limit, beat.activity = outer[1], outer[0]

    def own_work(self, seconds: float = _OWN_WORK_SECONDS) -> None:
        self.leave(self._unnamed(seconds))

    def _unnamed(self, seconds: float) -> Paused:
        return b"", max(seconds, self.seconds), max(seconds, self.seconds)
