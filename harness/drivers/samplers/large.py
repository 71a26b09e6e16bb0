"""Read samplers of datasets that may be too large to hold as lists."""

from __future__ import annotations

from typing import Any

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.drivers.job import Job
from pipecert.harness.drivers.samplers.cases import PADDING_PER_RANK, TRAIN, LargeCase
from pipecert.harness.drivers.samplers.job import NOUNS, SamplerReader
from pipecert.harness.order import coverage
from pipecert.harness.order.recording import Pass

_MOST_DRAWS_PER_RANK = 2**25
_SPARSE_WEIGHT = 64.0
_SPARSE_DRAWS = 256

# N draws with replacement hit 63% of N indices. From this N on, 55% is 20 deviations below.
_LEAST_DISTINCT = 0.55
_LEAST_DRAWS_TO_JUDGE = 10_000


class LargeJob(Job[LargeCase]):
    hook = TRAIN

    @property
    def chosen(self) -> list[int]:
        return sorted({0, self.case.size // 2, self.case.size - 1})

    def reader(self, rank: int) -> SamplerReader:
        size, kind = self.case.size, self.case.weights
        if kind == "none":
            return SamplerReader(self, rank, size=size, weights=None, seed=0)
        weights = [float(kind == "equal")] * size
        for index in self.chosen if kind == "sparse" else ():
            weights[index] = _SPARSE_WEIGHT
        return SamplerReader(self, rank, size=None, weights=weights, seed=0)

    def facts(self) -> dict[str, Any]:
        return {"size": self.case.size, "nouns": NOUNS}

    @property
    def most(self) -> int:
        return _SPARSE_DRAWS if self.case.weights == "sparse" else _MOST_DRAWS_PER_RANK


def _read(job: LargeJob, rank: int) -> tuple[list[Pass], bool]:
    reader, size = job.start(rank), job.case.size
    assert isinstance(reader, SamplerReader)
    reader.begin(0)
    wanted = -(-size // job.world_size) if reader.is_infinite else 2 * size + 1000
    return [reader.take(min(wanted, job.most))], False


def require_whole_range(job: LargeJob) -> None:
    """Require that the draws reach as far, and as finely, as they do in a small dataset."""
    recording, case = job.recording([0], job.on_ranks(_read)), job.case
    drawn, repeats = recording.epochs[0].samples, recording.repeats
    cause = "positions or running totals are kept in a type with too few bits, like float32."
    try:
        if case.weights == "sparse":
            coverage.only(recording, np.array(job.chosen))
            if len(drawn) >= 128 * repeats:
                coverage.reaches_all(recording, np.array(job.chosen))
        elif case.weights == "none" and repeats == 1 and recording.epochs[0].ended:
            job.warn(coverage.one_pass(recording, padding=PADDING_PER_RANK * job.world_size))
        elif (draws := min(len(drawn), case.size) // repeats) < _LEAST_DRAWS_TO_JUDGE:
            raise NoEvidence("too few indices are drawn to tell")
        elif (distinct := np.count_nonzero(np.bincount(drawn))) < _LEAST_DISTINCT * draws:
            raise Violation(f"{len(drawn):,} draws hit only {distinct:,} indices", cause=cause)
    except Violation as violation:
        violation.cause, violation.trait = cause, None
        raise
