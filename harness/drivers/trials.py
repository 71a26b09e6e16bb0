"""Which recordings each rule on order needs, for a job of any driver."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pipecert.harness.checks.violations import (
    DIFFERS_BY_PROCESS,
    HookError,
    Inconclusive,
    NoEvidence,
    Violation,
)
from pipecert.harness.drivers.job import Job, is_told_of_ranks, record_apart
from pipecert.harness.order import clones, coverage, seeds
from pipecert.harness.order.coverage import Coverage
from pipecert.harness.order.recording import Ids, Recording

# Late ones too, for an epoch that is clamped or wraps round.
MANY_EPOCHS = (0, 1, 2, 3, 100, 101, 256)

# Added to a seed for another state of the global RNGs, on any rank.
OTHER_GLOBALS = 1000


@contextlib.contextmanager
def hinting_at_traits(job: Job[Any]) -> Iterator[None]:
    """Name the trait that would explain why ranks miss or repeat samples."""
    try:
        yield
    except Violation as violation:
        if not isinstance(violation, HookError):
            violation.trait = _fitting_seeding(job) or _fitting_repeats(job) or violation.trait
        raise


@contextlib.contextmanager
def hinting_at_one_process(job: Job[Any]) -> Iterator[None]:
    """A hook that is told nothing of ranks may leave them to its trainer."""
    try:
        yield
    except Violation as violation:
        is_told = is_told_of_ranks(job.run.shape, job.hook)
        if job.world_size > 1 and not is_told and type(violation) is Violation:
            violation.trait = violation.trait or "single_process=True"
        raise


def each_of(*rules: Callable[[], object]) -> None:
    """Apply every rule. There is no evidence only if none of them has any."""
    lacks = []
    for rule in rules:
        try:
            rule()
        except NoEvidence as lack:
            lacks.append(lack)
    if len(lacks) == len(rules):
        raise lacks[0]


def is_reproducible(job: Job[Any]) -> bool:
    """Whether the same seed and the same global RNGs give the same order."""
    return seeds.is_same_order(job.record(), job.record())


def _is_self_seeded(job: Job[Any]) -> bool:
    return seeds.is_same_order(job.record(), job.record(global_seed=job.seed + OTHER_GLOBALS))


def _fitting_seeding(job: Job[Any]) -> str | None:
    pair = job.roomy(2)
    if _is_self_seeded(pair) or not is_reproducible(pair):
        return None
    alike = pair.under(sampler_seeding="global_same").record()
    are_clones = len(clones.largest_clone_set(dict(enumerate(alike.first)), alike)) > 1
    seeding = "global_per_rank" if are_clones else "global_same"
    return f'sampler_seeding="{seeding}"' if seeding != job.run.traits.sampler_seeding else None


def _fitting_repeats(job: Job[Any]) -> str | None:
    samples = job.roomy(1).record().first[0].samples
    runs = set(np.diff(np.flatnonzero(np.diff(samples))).tolist())
    return f"repeats={min(runs)}" if runs and min(runs) > job.run.traits.repeats else None


def ranks_differ(job: Job[Any], epochs: Sequence[int] = (0, 1)) -> None:
    with hinting_at_one_process(job), hinting_at_traits(job):
        job.judge(clones.ranks_differ, epochs)


def shares_shuffle(job: Job[Any], size: int) -> None:
    """For an infinite job that goes through every sample in turn when it is alone."""
    with contextlib.suppress(Violation):  # The usual case needs only each rank's share.
        return coverage.shared_shuffle(job.record(most=size // job.world_size))
    with hinting_at_traits(job):
        try:
            coverage.shared_shuffle(job.record(most=size))
        except Violation as violation:
            if (
                type(violation) is not Violation
                or job.run.traits.sampler_seeding != "global_per_rank"
            ):
                raise
            job.warn("takes slices of different shuffles on its ranks, so they overlap")
    return None


def reaches_all(job: Job[Any], counts: Sequence[int], wanted: Ids | None = None) -> None:
    """Try ever more draws. A fair draw misses nothing in the last of the `counts`."""
    for count in counts:
        recording = job.draws(count)
        try:
            return coverage.reaches_all(recording, wanted)
        except Violation:
            if len(recording.epochs[0].samples) < count / 2:
                raise Inconclusive("the epochs are too short to tell") from None
            if count == counts[-1]:
                raise
    return None


def seeds_differ(job: Job[Any], step: int = 1) -> None:
    both = f"seed {job.seed} and {job.seed + step}"
    other = job.but(seed=job.seed + step)
    job.judge(lambda one, two: seeds.seeds_differ(one, two, both), [0], other)


def reproducible(job: Job[Any], epochs: Sequence[int], *, may_read_globals: bool = False) -> None:
    """With the global RNGs seeded alike and, unless a trait says that they are read, otherwise."""
    first, again, when = job.record(epochs), job.record(epochs), "when it was built again"
    if not job.is_seeded and not seeds.is_same_order(first, again):
        return job.warn("takes no seed, and its draws cannot be reproduced")
    cause = "an RNG is seeded from the clock or the system, or outlives the object that uses it."
    seeds.same_order(first, again, when, cause)
    seeds.same_looks(first, again)
    if job.run.traits.sampler_seeding == "seed" and not may_read_globals:
        other = job.record(epochs, global_seed=job.seed + OTHER_GLOBALS)
        when += " with the same seed and other global RNGs"
        with hinting_at_traits(job):
            seeds.same_order(first, other, when, "the shuffle draws from a global RNG.")
    return None


def separate_processes(*jobs: Job[Any]) -> None:
    """Ranks in interpreters of their own divide the samples, and a seed fixes them, as before."""
    before = [job.record() for job in jobs]
    when = "once the ranks no longer shared an interpreter"
    is_judged = False
    for job, together, apart in zip(jobs, before, record_apart(*jobs), strict=True):
        was, now = (Coverage.of(each.epochs[0].samples, each) for each in (together, apart))
        if not was.missing and was.total < 2 * (together.size or 0):
            is_judged = True
            if now.missing or now.surplus > was.surplus:
                problem = f"{now.missed} lost" if now.missing else "samples were repeated"
                raise Violation(
                    f"{problem} {when}", actual=apart.listed(apart.first), cause=DIFFERS_BY_PROCESS
                )
        if job.promises_order and job.is_seeded and seeds.is_same_order(together, job.record()):
            is_judged = True
            seeds.same_order(together, apart, when, DIFFERS_BY_PROCESS)
    if not is_judged:
        raise NoEvidence(f"even in one process, {jobs[0].hook} gives no one order or whole pass")


def restarts_at_epoch(job: Job[Any], *, must_follow_epoch: bool = False) -> None:
    """Unless it `must_follow_epoch`, a job may ignore `set_epoch` and reshuffle by itself."""
    first, fresh = job.record(), job.record([1])
    is_stub = seeds.is_same_order(first, _renumbered(fresh, 0))
    if not first.has_set_epoch or (is_stub and not (must_follow_epoch and first.epochs[0].ended)):
        raise NoEvidence("no set_epoch decides the order")
    if len((live := job.record(range(3))).epochs) < 3:
        raise NoEvidence("it is read as one stream, and not epoch by epoch")
    cause = "an RNG, or a list that is shuffled in place, carries over between epochs."
    for epoch, restarted in (1, fresh), (2, job.record([2])):
        when = f"when started afresh at epoch {epoch} than after the epochs before it"
        try:
            seeds.same_order(live, restarted, when, cause)
        except Violation:
            if _is_self_seeded(job):
                raise
            raise NoEvidence("the arguments alone do not decide the order") from None


def _renumbered(recording: Recording, number: int) -> Recording:
    return Recording([recording.epochs[0]._replace(number=number)])
