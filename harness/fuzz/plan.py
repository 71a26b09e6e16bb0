"""What the supervisor and its jobs share."""

from __future__ import annotations

import ctypes
import mmap
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pipecert.harness.fuzz.corpus import Corpus
from pipecert.harness.fuzz.recipes import HOOK_OF, Recipe, Suite


class Tally(ctypes.Structure):
    """One job's counts, in memory that outlasts its rounds and that the supervisor reads.

    The supervisor sets the patiences, the seconds after which a call is suspected of hanging.
    """

    _fields_ = [
        ("judged", ctypes.c_int64),
        ("returned", ctypes.c_int64 * len(HOOK_OF)),
        ("starts_taken", ctypes.c_int64),
        ("patience", ctypes.c_double),
        ("short_patience", ctypes.c_double),
        ("is_between_rounds", ctypes.c_bool),
    ]

    @classmethod
    def at(cls, path: Path) -> Self:
        """The tally in this file, which is the same for every process that opens it."""
        with path.open("a+b") as file:
            file.truncate(ctypes.sizeof(cls))
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))


@dataclass(frozen=True)
class Plan:
    """What one job does. `until` is on the monotonic clock, and `most` counts configurations."""

    suites: list[Suite]
    starts: list[Recipe]
    corpus: Corpus
    modules: list[str]
    guided: bool
    seed: str
    until: float
    most: float
    tally_file: Path

    def is_done(self, tally: Tally) -> bool:
        return bool(tally.judged >= self.most) or time.monotonic() >= self.until
