"""Read the team's own loader once, and keep what the rules and the baseline need of it."""

from __future__ import annotations

import hashlib
import sys
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import xxhash

from pipecert.harness.baseline.measures import Seen
from pipecert.harness.baseline.pictures import Examples, Pixels, at_grid
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import Violation
from pipecert.harness.drivers.batches import one_epoch
from pipecert.harness.drivers.own_data.files import files_of
from pipecert.harness.drivers.own_data.targets import stray_target
from pipecert.harness.images.layout import Array
from pipecert.harness.images.measuring import EXAMPLES, measure
from pipecert.harness.images.outputs import Output
from pipecert.harness.processes.ranks import on_every_rank

HOOK = "own_loader"
MOST_IN_TRAINING = 2048
MOST_IN_VALIDATION = 256
_MOST_EPOCHS = 256
_SKETCH = 12

_INTAKES: dict[tuple[str, bool, int], Intake | Violation] = {}


@dataclass
class Glimpse:
    """One sample. `file` is the digest of the file that it names, and `digest` that of its pixels.

    Its `sketch` is a few grey cells, or None for an image of one colour.
    """

    name: str
    file: bytes | None
    digest: bytes
    sketch: Array | None
    seen: Seen
    pixels: Pixels | None
    has_places: bool


@dataclass
class Intake:
    """`is_whole`: the loader has no other samples. `stray`: the first target outside its image."""

    batches: list[list[Glimpse]] = field(default_factory=list)
    is_whole: bool = False
    examples: Examples | None = None
    stray: Violation | None = None
    objection: tuple[str, str] | None = None

    @property
    def samples(self) -> list[Glimpse]:
        return [each for batch in self.batches for each in batch]


def intake_of(run: Run, *, is_train: bool, seed: int = 0) -> Intake:
    """All checks and probes of a run share it, since real data is slow to load."""
    key = run.pipeline.target, is_train, seed
    if key not in _INTAKES:
        try:
            # A reading in which the hook first imports torch is done again, so make it short.
            if not _INTAKES and "torch" not in sys.modules:
                on_every_rank(run, HOOK, 1, _take, is_train, seed, 1)
            most = MOST_IN_TRAINING if is_train else MOST_IN_VALIDATION
            _INTAKES[key] = on_every_rank(run, HOOK, 1, _take, is_train, seed, most)[0]
        except Violation as violation:
            _INTAKES[key] = violation
    if isinstance(found := _INTAKES[key], Violation):
        raise found
    return found


def _take(run: Run, rank: int, world_size: int, is_train: bool, seed: int, left: int) -> Intake:
    intake, last_epoch = Intake(), None
    images: list[Array] = []
    seconds = run.heartbeat.seconds
    for epoch in range(seed, seed + (_MOST_EPOCHS if is_train else 1)):
        batches, started = [], time.monotonic()
        for batch, samples in one_epoch(run, HOOK, epoch, left, seconds, is_train=is_train):
            files = files_of(batch, len(samples))
            batches.append([_glimpse(run, *pair, is_train) for pair in zip(samples, files)])  # noqa: B905
            images += [each.image for each in samples[: EXAMPLES - len(images)]]
            for sample, glimpse in zip(samples, batches[-1], strict=True):
                intake.stray = intake.stray or stray_target(sample, glimpse.name)
                intake.objection = intake.objection or sample.objection
        digests = [each.digest for batch in batches for each in batch]
        # An epoch that only repeats the last is no further evidence.
        intake.is_whole = digests == last_epoch or not digests
        if not intake.is_whole:
            intake.batches += batches
            left, last_epoch = left - len(digests), digests
        seconds -= time.monotonic() - started
        if intake.is_whole or left <= 0 or seconds <= 0:
            break
    else:
        intake.is_whole = not is_train
    if not images:
        mode = "training" if is_train else "validation"
        cause = "the dataset is empty, or `drop_last` drops its only batch."
        raise Violation(f"the {mode} loader yields no batch", cause=cause)
    intake.examples = Examples.of(images, is_bgr=samples[0].format == "detectron2")
    return intake


@cache
def _file_digest(path: Path, _modified: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()


def _glimpse(run: Run, sample: Output, name: object, is_train: bool) -> Glimpse:
    image = np.ascontiguousarray(sample.image)
    seen = measure(sample, run.traits.ignore_label)
    rows = image[:, :: max(1, seen.height // 16)]
    if seen.width > 1:  # Nearest-neighbour resampling repeats pixels.
        repeated = 100 * (rows[..., 1:] == rows[..., :-1]).all(axis=0).mean()
        seen.numbers["percentage of pixels that equal the next"] = repeated, 5
    cells = at_grid(image, 4 * _SKETCH).mean(axis=0).reshape(_SKETCH, 4, _SKETCH, 4).mean((1, 3))
    cells -= cells.mean()
    norm = np.linalg.norm(cells)
    file = Path(name) if isinstance(name, str | Path) else None
    return Glimpse(
        str(file) if file else "an image",
        _file_digest(file, file.stat().st_mtime_ns) if file and file.is_file() else None,
        xxhash.xxh3_128_digest(image.data),
        cells / norm if norm > 1e-6 * np.abs(rows).max() else None,
        seen,
        None if is_train else Pixels.of(image),
        sample.boxes is not None or sample.class_map is not None,
    )
