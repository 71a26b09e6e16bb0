"""Training and validation samplers, on 1 to 8 ranks."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pipecert.harness.baseline.probes import Exact, Observation, Shares, probe
from pipecert.harness.checks.declaring import Check, check
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import NoEvidence, NotApplicable, Violation
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.drivers import global_rngs, resuming, trials
from pipecert.harness.drivers.samplers import cases, in_workers, large, shares
from pipecert.harness.drivers.samplers.cases import EVAL, PADDING_PER_RANK, TRAIN, SamplerCase
from pipecert.harness.drivers.samplers.job import EvalJob, SamplerJob
from pipecert.harness.order import clones, coverage, epochs
from pipecert.harness.order.recording import Epoch


def _check(
    rule: str,
    pinned: Callable[[Shape], Iterable[Any]],
    drawn: Callable[[Shape], Any] | None = None,
    hook: str = TRAIN,
    **options: Any,
) -> Callable[[Callable[[Run, Any], None]], Check]:
    """A check whose inputs have one rank where the trainer divides the sampler."""
    return check(
        rule,
        hooks=[hook],
        cases=drawn and (lambda s: drawn(s).map(lambda case: cases.on_its_ranks(s, hook, case))),
        pinned=lambda shape: [cases.on_its_ranks(shape, hook, case) for case in pinned(shape)],
        **options,
    )


def _roomy_check(
    rule: str,
    drawn: Callable[[Shape], Any] | None = cases.roomy_cases,
    pinned: Callable[[Shape], Iterable[SamplerCase]] = cases.roomy_pinned,
    examples: int = 10,
    **options: Any,
) -> Callable[[Callable[[Run, Any], None]], Check]:
    """A check whose inputs grow by what `drops_last` takes. By default nothing agrees by chance."""
    return _check(
        rule,
        drawn=drawn and (lambda s: drawn(s).map(lambda case: case.grown(s.traits.drops_last))),
        examples=examples,
        pinned=lambda shape: [case.grown(shape.traits.drops_last) for case in pinned(shape)],
        **options,
    )


def _naming(argument: str) -> Callable[[Shape], bool]:
    return lambda shape: shape.names(TRAIN, argument)


@_check(
    "a sampler yields as many valid indices as its length says",
    drawn=cases.whole_weight_cases,
    examples=40,
    pinned=cases.edge_cases,
)
def true_length(run: Run, case: SamplerCase) -> None:
    """In every epoch, down to one index per rank. A sampler without `__len__` never ends.

    A second pass over one epoch is whole too, or empty.
    """
    recording = SamplerJob(run, case).record((0, 1, 1))
    with contextlib.suppress(NoEvidence):  # Reading has shown that it is infinite.
        coverage.true_length(recording)
    if case.size // case.world_size > run.traits.drops_last and not all(recording.first):
        raise Violation(
            "a rank drew nothing in epoch 0",
            cause="the length is rounded down to a multiple larger than the dataset.",
            trait="drops_last=N",
        )


@_check(
    "all ranks draw equally many indices",
    drawn=cases.small_cases,
    examples=50,
    pinned=cases.edge_cases,
)
def equal_lengths(run: Run, case: SamplerCase) -> None:
    """Under DDP, a rank with one batch more waits for the others for ever."""
    clones.equal_steps(SamplerJob(run, case).record(range(3)))


@_check(
    "an epoch covers every index",
    when=lambda shape: shape.names(TRAIN, "size") and shape.traits.repeats == 1,
    drawn=cases.sized_cases,
    examples=50,
    pinned=cases.coverage_cases,
)
def covers_epoch(run: Run, case: SamplerCase) -> None:
    """Over all ranks, for a finite sampler. It may pad, or drop fewer than one index per rank, or
    as many as `drops_last` says."""
    job = SamplerJob(run, case)
    if not (recording := job.record(range(2))).epochs[0].ended:
        raise NotApplicable("the sampler is infinite")
    with trials.hinting_at_one_process(job), trials.hinting_at_traits(job):
        job.warn(coverage.one_pass(recording, padding=PADDING_PER_RANK * case.world_size))


@_check(
    "the ranks of an infinite sampler share its shuffle",
    when=_naming("size"),
    pinned=lambda shape: [SamplerCase(2400, None, 2), SamplerCase(2400, None, 3, seed=1)],
)
def shares_shuffle(run: Run, case: SamplerCase) -> None:
    """If one rank alone goes through every index in turn, several do so together, or each does."""
    if case.world_size == 1:
        raise NotApplicable("there is only one rank")
    job = SamplerJob(run, case)
    (alone,) = job.but(world_size=1).record(most=case.size).first
    if alone.ended or len(np.unique(alone.samples)) < case.size:
        raise NotApplicable("the sampler is not an infinite series of shuffles")
    trials.shares_shuffle(job, case.size)


@_roomy_check("every epoch is different")
def epochs_differ(run: Run, case: SamplerCase) -> None:
    """On every rank. An infinite stream does not go round in a circle, and a batch sampler's
    batches get new members, at least in a large dataset."""
    job = SamplerJob(run, case)
    recording = job.record(trials.MANY_EPOCHS, 2 * case.size)
    try:
        epochs.epochs_differ(recording)
    except Violation:
        if recording.first[0].batch_sizes is None:
            raise
        flat = [Epoch(number, [each[:] for each in ranks]) for number, ranks in recording.epochs]
        epochs.epochs_differ(dataclasses.replace(recording, epochs=flat))
        if (case.world_size, case.seed) == (1, 0):  # So large a case is slow, and one is enough.
            large = case.grown(cases.SEVERAL_POOLS)
            epochs.epochs_differ(SamplerJob(run, large).record((1, 2), 2 * large.size))
    if (np.diff(recording.first[0].samples) >= 0).all():
        job.warn("yields its indices in ascending order, so batches are not mixed")


@_roomy_check("every index is drawn sooner or later", cases.small_cases, cases.reach_cases, 25)
def reaches_every_index(run: Run, case: SamplerCase) -> None:
    """Within one job, unless its weight is zero. So a dropped tail must change."""
    weights = case.weights or [1.0] * case.size
    if sum(map(int, weights)) < case.world_size:
        raise NoEvidence("with drop_last, so small an epoch may be empty")
    usual_wait = round(sum(weights) / min(weights)) * run.traits.repeats
    trials.reaches_all(SamplerJob(run, case), [times * usual_wait for times in (2, 10, 200)])


@_roomy_check(
    "an index of weight zero is never drawn",
    cases.zero_weight_cases,
    lambda shape: cases.ZERO_WEIGHT_CASES,
    30,
    when=_naming("weights"),
)
def zero_weight(run: Run, case: SamplerCase) -> None:
    """Not as padding either, and zeros cause no crash or hang."""
    allowed = np.flatnonzero(case.weights or [1.0] * case.size)
    coverage.only(SamplerJob(run, case).draws(48 + case.size), allowed)


@_roomy_check(
    "weights set how often an index is drawn",
    cases.shares_cases,
    lambda shape: cases.SHARES_CASES,
    4,
    when=_naming("weights"),
    statistical=True,
)
def follows_weights(run: Run, case: cases.SharesCase) -> None:
    """Over all ranks together. A weight that is 10% off is found."""
    job = SamplerJob(run, case)
    if found := shares.wrong_shares(job, case.resolution):
        cause = shares.likely_cause(job, case.resolution, found)
        raise found.violation(shares.noun_for(case), cause=cause)


@_roomy_check(
    "without weights, all indices are drawn equally often",
    None,
    lambda shape: cases.EVEN_SHARES_CASES,
    when=_naming("size"),
    statistical=True,
)
def even_shares(run: Run, case: cases.SharesCase) -> None:
    """Also where the sampler is infinite or draws with replacement."""
    if found := shares.wrong_shares(SamplerJob(run, case), case.resolution):
        raise found.violation("index", cause="random numbers are mapped unevenly to indices.")


@_roomy_check("ranks are not clones of each other", cases.ranks_cases, cases.ranks_pinned)
def ranks_differ(run: Run, case: SamplerCase) -> None:
    """No more ranks coincide than `repeats` says. Overlap by chance is fine."""
    trials.ranks_differ(SamplerJob(run, case))
    in_workers.warn_of_late_rank(SamplerJob(run, case))


@_roomy_check(
    "another seed gives other indices",
    when=lambda shape: shape.names(TRAIN, "seed") or shape.traits.sampler_seeding != "seed",
)
def seeds_differ(run: Run, case: SamplerCase) -> None:
    """On every rank. The global RNGs are seeded from it too, as by a trainer."""
    trials.seeds_differ(SamplerJob(run, case))


@_roomy_check("the same seed gives the same indices")
def reproducible(run: Run, case: SamplerCase) -> None:
    """Whatever the global RNGs hold, unless `sampler_seeding` says that they are read."""
    trials.reproducible(SamplerJob(run, case), range(2))


@_roomy_check(
    "ranks that are separate processes draw as they do in one",
    None,
    lambda shape: [cases.roomy(cases.kinds(shape)[0], 2)],
)
def separate_processes(run: Run, case: SamplerCase) -> None:
    """A rank runs in a new interpreter, as under torchrun, where strings hash differently."""
    kinds = (kind for kind in cases.kinds(run.shape) if kind != case.kind)
    others = (cases.roomy(kind, case.world_size).grown(run.traits.drops_last) for kind in kinds)
    trials.separate_processes(*(SamplerJob(run, each) for each in (case, *others)))


@_roomy_check("the global RNGs are never reseeded")
def keeps_global_seed(run: Run, case: SamplerCase) -> None:
    """Python's, numpy's and torch's. Reseeding makes dropout and augmentation repeat."""
    global_rngs.keeps_global_rng(SamplerJob(run, case))


@_roomy_check(
    "a fresh sampler at an epoch equals a live one",
    when=lambda shape: shape.traits.sampler_seeding == "seed",
)
def restarts_at_epoch(run: Run, case: SamplerCase) -> None:
    """So a job restarted with `set_epoch(e)` sees what an unbroken one would."""
    trials.restarts_at_epoch(SamplerJob(run, case), must_follow_epoch=True)


@_roomy_check(
    "a restored sampler goes on where the first stopped",
    cases.resume_cases,
    cases.resume_pinned,
    20,
)
def resumes_from_state(run: Run, case: cases.ResumeCase) -> None:
    """With `state_dict`: through the epoch, into the next, and when it is stopped again.

    Stopped after an epoch's last index, it has nothing left or starts a whole pass.
    """
    job = SamplerJob(run, case)
    length = min(map(len, job.record(most=2 * case.size).first))
    count = None if case.at_end else 1 + round(case.stop * max(length - 3, 0))
    resuming.resumes(job, resuming.Stop(case.epoch, count), exact=True)


@_roomy_check("DataLoader workers do not repeat each other", None, cases.workers_cases)
def workers_differ(run: Run, case: cases.WorkersCase) -> None:
    """A sampler that is an `IterableDataset` divides its draws, in forked and spawned workers."""
    job = SamplerJob(run, case)
    recording = in_workers.record_in_workers(job, case.start_method)
    clones.workers_differ(recording)
    if recording.epochs[0].ended and case.weights is None:
        workers = in_workers.WORKERS * case.world_size
        padding, tail = PADDING_PER_RANK * workers, run.traits.drops_last * workers
        job.warn(coverage.one_pass(recording, padding=padding, tail=tail + case.size % workers))


@_check(
    "the largest dataset is sampled like a small one",
    when=lambda shape: shape.traits.max_size is not None,
    pinned=cases.large_cases,
)
def largest_size(run: Run, case: cases.LargeCase) -> None:
    """At `max_size` nothing crashes, and no index is lost to a narrow number type."""
    large.require_whole_range(large.LargeJob(run, case))


@_check(
    "validation sees every index exactly once",
    hook=EVAL,
    drawn=cases.eval_cases,
    examples=60,
    pinned=cases.eval_pinned,
)
def validation_is_exact(run: Run, case: cases.EvalCase) -> None:
    """Over all ranks, in any order. Ranks may be uneven or empty."""
    job = EvalJob(run, case)
    recording = job.record()
    with trials.hinting_at_one_process(job):
        coverage.exactly_once(recording)
    if any(
        each.stated_lengths and {len(each), each.steps}.isdisjoint(each.stated_lengths)
        for each in recording.first
    ):
        job.warn("gives a sampler whose len() is not the number of indices that it yields")


@_check(
    "ranks that are separate processes still divide validation",
    hook=EVAL,
    pinned=lambda shape: [cases.EvalCase(64, 2)],
    shrinks=False,
)
def validation_across_processes(run: Run, case: cases.EvalCase) -> None:
    """A rank runs in a new interpreter, as under torchrun, where strings hash differently."""
    trials.separate_processes(EvalJob(run, case))


@probe(hook=TRAIN)
def training_draws(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    """Lengths and shares, but not the order of a shuffle."""
    small = {
        "10 indices": SamplerCase(10, None, 3),
        "weights [4, 1, 1, 2, 1, 1, 3]": cases.weighted([4, 1, 1, 2, 1, 1, 3], 3),
    }
    for title, case in small.items():
        if run.shape.names(TRAIN, case.kind):
            ranks = SamplerJob(run, case).record().first
            lengths = list(map(len, ranks)) if ranks[0].ended else "endless"
            yield f"epoch length on each of 3 ranks, for {title}", Exact(lengths)
    case = cases.weighted([6, 1, 2.5, 0.5] * 24, 2)
    if run.shape.names(TRAIN, case.kind) and case.size // 2 > run.traits.drops_last:
        counts = list(itertools.islice(shares.counted_runs(SamplerJob(run, case)), 120))
        title = "shares of 24 indices each of weights 6, 1, 2.5 and 0.5, on 2 ranks"
        yield title, Shares.of(counts, shares.expected_shares(case))


@probe(hook=EVAL)
def validation_split(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    for case in cases.EvalCase(10, 3), cases.EvalCase(2, 4):
        if not case.may_be_refused(run.traits):
            seen = sorted(EvalJob(run, case).record().epochs[0].samples.tolist())
            yield f"indices evaluated, of {case.size} on {case.world_size} ranks", Exact(seen)
