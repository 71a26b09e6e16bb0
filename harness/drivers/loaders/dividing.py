"""Whether ranks and workers divide the images between them, as far as the loader means to."""

from __future__ import annotations

import contextlib

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.drivers import trials
from pipecert.harness.drivers.loaders.job import LoaderJob
from pipecert.harness.order import coverage
from pipecert.harness.order.coverage import Coverage
from pipecert.harness.order.recording import Recording

# Slices of unrelated shuffles of so many overlap clearly more than batches that are dealt out.
_IMAGES_TO_SEE_SLICES = 72


def require_divided(job: LoaderJob, recording: Recording) -> None:
    """One rank without workers is the yardstick: it may draw with replacement, or drop some."""
    case, traits = job.case, job.run.traits
    single = job.but(world_size=1, workers=0, batch_size=case.batch_size // case.world_size)
    alone = single.filled(most=case.images * traits.repeats + 1)
    stream = alone.first[0]
    if traits.repeats == 1 and not _takes_each_once(single, alone):
        raise NoEvidence("the loader draws with replacement, so its shares may overlap")
    if stream.ended:
        assert stream.batch_sizes is not None
        batches = case.world_size * max(1, case.workers) * int(stream.batch_sizes.max())
        shortfall = 0 if traits.drops_last else max(case.images - len(stream), 0)
        padding = max(batches, case.images * traits.repeats // 2)
        if not recording.epochs[0].ended:
            recording = job.record(most=(case.images * traits.repeats + padding) + 1)
        with contextlib.nullcontext() if case.workers else trials.hinting_at_traits(job):
            tail = shortfall + batches - case.world_size * max(1, case.workers)
            job.warn(coverage.one_pass(recording, padding=padding, tail=tail))
    elif case.workers and traits.repeats == 1:
        try:
            coverage.shared_shuffle(recording)
        except Violation:
            job.warn("has workers that shuffle on their own, so images repeat early")
    elif case.world_size == 2 and traits.repeats == 1:
        trials.shares_shuffle(job.but(images=_IMAGES_TO_SEE_SLICES), _IMAGES_TO_SEE_SLICES)
    else:
        raise NoEvidence("the loader is infinite, so no epoch can be counted")


def _takes_each_once(job: LoaderJob, alone: Recording) -> bool:
    """With replacement, 24 of 24 differ once in two billion times, and 18 twice in 60 million."""
    first, size = alone.first[0][: job.case.images], job.case.images
    if Coverage.of(first.samples, alone).surplus:
        return False
    if len(first) == size or job.run.traits.drops_last:
        return True
    other = job.but(seed=job.seed + 1).record().epochs[0].samples
    return len(first) >= size * 3 / 4 and not Coverage.of(other, alone).surplus
