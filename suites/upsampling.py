"""Upsampling factors, and loaders of tar shards."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from pipecert.harness.baseline.probes import FEWEST_RUNS, Exact, Observation, Shares, probe
from pipecert.harness.checks.declaring import check
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.statistics import find_wrong_shares
from pipecert.harness.checks.violations import (
    HookError,
    Inconclusive,
    NotApplicable,
    Violation,
)
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.drivers import global_rngs, resuming, trials
from pipecert.harness.drivers.shards import cases
from pipecert.harness.drivers.shards.cases import (
    LONG,
    LONGER,
    MANY,
    ORDERED,
    ShardCase,
    fitting,
    in_one_pass,
    naming,
)
from pipecert.harness.drivers.shards.factors import (
    SettingsCase,
    drawn_settings,
    edge_settings,
    objection,
    parsed,
)
from pipecert.harness.drivers.shards.files import catalog, source_of
from pipecert.harness.drivers.shards.job import WHOLE_BATCHES, ShardJob, spaced
from pipecert.harness.order import clones, coverage, epochs
from pipecert.harness.order.recording import joined

_SETTINGS = "check_upsampling"
_LOADER = "make_shard_loader"

# After so many times the data, a fair draw has missed a shard with a chance below 1e-12.
_PASSES_TO_REACH_ALL = 60

_check = functools.partial(check, hooks=[_LOADER])


@check(
    "validation accepts any upsampling settings",
    hooks=[_SETTINGS],
    when=lambda shape: shape.names(_SETTINGS, "is_train"),
    cases=lambda shape: drawn_settings(shape, is_train=False),
    examples=15,
    pinned=lambda shape: edge_settings(shape, is_train=False),
)
def validation_accepts(run: Run, case: SettingsCase) -> None:
    """Factors are a training setting. Building the validation loader never fails over them."""
    if refusal := _refusal(run, case):
        raise Violation(
            f"validation was refused: {refusal.message}",
            cause="the factors are checked without asking whether this is the training loader.",
        )


@check(
    "training refuses exactly the bad upsampling settings",
    hooks=[_SETTINGS],
    cases=lambda shape: drawn_settings(shape, is_train=True),
    examples=40,
    pinned=lambda shape: edge_settings(shape, is_train=True),
)
def training_settings(run: Run, case: SettingsCase) -> None:
    """Training with factors raises unless it is resampled and has one finite, non-negative factor
    per source, not all zero. Without factors it never raises."""
    reason = objection(case.resampled, case.factors, case.num_sources)
    refusal = _refusal(run, case)
    if reason and not refusal:
        raise Violation(
            f"the settings were accepted, though {reason}",
            cause=f"nothing raises when {reason}.",
        )
    if refusal and not reason:
        raise Violation(
            f"good settings were refused: {refusal.message}",
            cause="the test is too strict: factors are optional, and may be fractions or zero.",
        )


@_check(
    "the training loader refuses bad factors",
    when=naming("factors"),
    pinned=cases.bad_settings,
)
def refuses_factors(run: Run, case: ShardCase) -> None:
    """Settings that `check_upsampling` must refuse raise here too, at the latest in epoch 0."""
    try:
        ShardJob(run, case).record()
    except HookError as error:
        if error.is_refusal and not isinstance(error.error, ImportError):
            return
        raise
    reason = objection(case.resampled, case.factors, len(case.shards))
    raise Violation(f"an epoch was read, though {reason}", cause=f"nothing raises when {reason}.")


@_check(
    "validation gives every sample exactly once",
    when=naming("is_train"),
    cases=cases.drawn_validations,
    examples=20,
    pinned=cases.edge_validations,
)
def exact_validation(run: Run, case: ShardCase) -> None:
    """Over all ranks and workers, in every epoch, whatever `resampled` and the factors are. Ranks
    may be uneven or empty. Skipping a missing shard without an error is a warning."""
    coverage.exactly_once(ShardJob(run, case).record([0, 1]))
    if case == cases.edge_validations(run.shape)[0]:
        with contextlib.suppress(HookError):
            (job := ShardJob(run, case, lacks_last_shard=True)).record()
            job.warn("validates on the rest, with no error, when a shard is missing")


def _in_one_pass(run: Run, case: ShardCase) -> ShardJob:
    """A hook that is not told whether to resample shows by its epoch in a single process."""
    if case.resampled:
        (alone,) = ShardJob(run, ORDERED.but(resampled=True)).record().first
        if not (alone.ended and sorted(alone.samples) == list(range(sum(ORDERED.shards[0])))):
            raise NotApplicable(f"{_LOADER} does not name `resampled`, and is seen to resample")
    return ShardJob(run, case, never_resamples=True)


@_check(
    "without resampling, an epoch is one pass over the samples", pinned=in_one_pass(*cases.ONE_PASS)
)
def one_pass(run: Run, case: ShardCase) -> None:
    """Every sample comes once, apart from padding and `drops_last`. Where the shards divide evenly,
    ranks get equally many; where they do not, unequal ranks are a warning. A hook that does not
    name `resampled` is held to this if its epoch in a single process is one pass."""
    job = _in_one_pass(run, case)
    recording = job.record([0, 1])
    with trials.hinting_at_traits(job):
        job.warn(coverage.one_pass(recording, padding=(recording.size or 0) // 2))
    if case.world_size > 1:
        clones.equal_steps(recording)
    if case.world_size > 1 and not case.workers:
        uneven = job.but(shards=[[48] * (case.world_size + 1)])
        trials.reaches_all(uneven, [144, 144 * _PASSES_TO_REACH_ALL])
        if len(set(map(len, uneven.record().first))) > 1:
            job.warn(
                "gives ranks unequal numbers of samples when they do not divide the shards. DDP "
                "then hangs, unless the trainer fixes the number of steps"
            )


@_check(
    "resampling reaches every sample that has weight, and no other",
    pinned=fitting(
        ShardCase([[4] * 3, [4] * 3]),
        ShardCase([[1], [4] * 6]),
        ShardCase([[4] * 2, [4] * 3, [4] * 3], factors="0::1::1", world_size=2),
        ShardCase([[4] * 4, [4] * 4], factors="0.5::0", workers=2),
    ),
)
def reaches_samples(run: Run, case: ShardCase) -> None:
    """Over enough seeds and epochs each sample comes, unless its source's factor is zero."""
    job = ShardJob(run, case)
    weights = job.source_weights()
    wanted = np.flatnonzero([weights[source_of(key)] for key in catalog(case.shards).keys])
    if not all(weights.values()):
        coverage.only(job.draws(3 * len(wanted)), wanted)
    trials.reaches_all(job, [n * len(wanted) for n in (3, 9, _PASSES_TO_REACH_ALL)], wanted)


@_check(
    "each source gets the share that its factor asks for",
    when=lambda shape: bool(cases.share_cases(shape)),
    pinned=cases.share_cases,
    statistical=True,
)
def source_shares(run: Run, case: ShardCase) -> None:
    """A source's share of the samples is its factor times its size, or with
    `factor_meaning="proportion"` its factor. Draws may come shard by shard. A factor that is
    15% off is found."""
    job = ShardJob(run, case)
    # Many shards make for steady shares, so a small error shows in few epochs.
    is_close = run.profile == "thorough" or len(case.shards[0]) > 50
    sizes = {size for source in case.shards for size in source}
    # An epoch of a few whole shards leans towards the small ones, even when the draw is right.
    is_uneven = len(sizes) > 1
    if is_uneven and sum(len(e.samples) for e in job.record(range(4)).epochs) < 20 * max(sizes):
        raise Inconclusive("the epochs are too short to tell")
    wrong = find_wrong_shares(
        map(job.by_source, job.independent_epochs(1500 if is_close else 250)),
        job.source_weights(),
        alpha=run.alpha,
        slack=0.3 if is_uneven else 0.04,
        resolution=(0.1 if run.profile == "thorough" else 0.15) if is_close else 0.35,
    )
    if not wrong and case.world_size > 1:
        ranks = zip(*(epoch.ranks for epoch in job.record(range(16)).epochs), strict=True)
        if len({frozenset(job.by_source(joined(passes))) for passes in ranks}) > 1:
            job.warn("gives some ranks none of a source, so each rank's batches are unmixed")
    if wrong:
        other = "proportion" if run.traits.factor_meaning == "multiplier" else "multiplier"
        weights = job.source_weights(other)
        distance = abs(weights[wrong.key] / sum(weights.values()) - wrong.observed[wrong.key])
        raise wrong.violation(
            "source",
            cause="the factors are ignored, rounded or paired with the wrong sources, or a "
            "source's size is not its number of samples.",
            trait=f'factor_meaning="{other}"' if distance < 0.08 and not is_uneven else None,
        )


@_check(
    "epochs differ",
    pinned=lambda shape: [
        *in_one_pass(ORDERED, LONG, LONGER, LONG.but(shards=[[6] * 32], world_size=2))(shape),
        *fitting(MANY, ORDERED.but(workers=2), MANY.but(workers=2))(shape),
    ],
    statistical=True,
)
def epochs_differ(run: Run, case: ShardCase) -> None:
    """Each epoch has a new order of shards, and with resampling a new draw of them. A shuffle
    buffer of up to 1,000 on top hides neither."""
    is_cheap = case.shards == ORDERED.shards and not case.workers
    numbers = trials.MANY_EPOCHS if is_cheap else spaced(2 if case.resampled else 3)
    # Only the order of such long shards is judged: a lasting buffer would make their draws alike.
    job = ShardJob(run, case, run.alpha / 4, never_resamples=case.shards == LONGER.shards)
    job.judge(epochs.epochs_differ, numbers)


@_check("seeds differ", when=naming("seed"), pinned=fitting(ORDERED, LONG, MANY), statistical=True)
def seeds_differ(run: Run, case: ShardCase) -> None:
    """Another seed gives another order of shards, and with resampling another draw of them."""
    trials.seeds_differ(ShardJob(run, case, run.alpha / 4), step=101)


@_check(
    "ranks are not clones",
    pinned=lambda shape: fitting(
        *(MANY.but(world_size=min(shape.traits.repeats + 1, 8), workers=n) for n in (0, 2))
    )(shape),
    statistical=True,
)
def ranks_differ(run: Run, case: ShardCase) -> None:
    """Ranks may overlap when they draw with replacement, but no more than `repeats` of them, and
    none of their workers, share one random stream."""
    trials.ranks_differ(ShardJob(run, case, run.alpha / 4), [0])


@_check(
    "workers are not clones",
    when=naming("workers"),
    pinned=fitting(MANY.but(workers=2)),
    statistical=True,
)
def workers_differ(run: Run, case: ShardCase) -> None:
    """The DataLoader workers of a rank do not share one random stream."""
    ShardJob(run, case, run.alpha / 4).judge(clones.workers_differ, spaced(2))


@_check(
    "ranks that are separate processes still divide the samples",
    pinned=in_one_pass(cases.ONE_PASS[1]),
)
def separate_processes(run: Run, case: ShardCase) -> None:
    """In validation and in one pass, with a rank in a new interpreter, as under torchrun."""
    both = fitting(case, case.but(is_train=False, resampled=True))(run.shape)
    trials.separate_processes(*(ShardJob(run, each) for each in both))


@_check(
    "the global RNGs are never reseeded",
    pinned=fitting(ORDERED.but(world_size=2), ORDERED.but(resampled=True)),
)
def keeps_global_seed(run: Run, case: ShardCase) -> None:
    """In the trainer's own process, where that makes dropout repeat. Workers may seed theirs."""
    global_rngs.keeps_global_rng(ShardJob(run, case))


@_check(
    "a fresh shard loader at an epoch equals a live one",
    when=lambda shape: shape.traits.sampler_seeding == "seed",
    pinned=in_one_pass(LONG),
)
def restarts_at_epoch(run: Run, case: ShardCase) -> None:
    """Where the arguments and the epoch decide the order of one pass, a restarted job goes through
    the shards as an unbroken one would."""
    trials.restarts_at_epoch(_in_one_pass(run, case))


@_check(
    "a restored shard loader goes on where the first stopped",
    pinned=fitting(
        LONG.but(world_size=2),
        LONG.but(workers=2),
        LONG.but(resampled=True),
        LONG.but(shards=[[96] * 12]),
    ),
)
def resumes_from_state(run: Run, case: ShardCase) -> None:
    """Where the function has `state_dict` and `load_state_dict`, and gives its keys lazily: no
    sample of the epoch is lost or repeated, the next is a whole new one, and it can stop again."""
    batches = 11 if sum(case.shards[0]) > 1100 else 1  # Beyond the usual buffer of 1,000.
    resuming.resumes(ShardJob(run, case), resuming.Stop(1, batches * WHOLE_BATCHES))


@_check(
    "spawned workers divide the samples as forked ones do",
    when=naming("workers", "is_train"),
    pinned=lambda shape: [
        case.but(spawn=True)
        for case in cases.edge_validations(shape)
        if case.workers and case.world_size > 1
    ],
    profile="thorough",
)
def spawned_workers(run: Run, case: ShardCase) -> None:
    """Validation is still exact when `spawn` is the default start method, as on macOS and Windows.
    It does not apply to a loader that raises there, as one that cannot be pickled does."""
    try:
        coverage.exactly_once(ShardJob(run, case).record())
    except HookError as error:
        raise NotApplicable(f"the loader needs forked workers: {error.message}") from None
    except Violation as violation:
        violation.cause = (
            "a spawned worker inherits no process group, global or hash seed. Read the rank "
            "before the workers start, and sort the shards."
        )
        raise


@probe(hook=_SETTINGS)
def accepted_settings(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    for title, is_train, resampled in (
        ("resampled training", True, True),
        ("training without resampling", True, False),
        ("validation", False, False),
    ):
        spellings = (None, "1::2", "0::1", "0::0", "3::-1", "1::nan", "1::inf", "1")
        tried = [SettingsCase(is_train, resampled, factors, 2) for factors in spellings]
        accepted = {str(c.factors): not _refusal(run, c) for c in tried if c.fits(run.shape)}
        if accepted:
            yield f"factors accepted for two sources in {title}", Exact(accepted)


@probe(hook=_LOADER)
def shard_epochs(run: Run, data: Sequence[DataSample]) -> Iterator[tuple[str, Observation]]:
    case = ShardCase([[2] * 6, [2] * 2], factors="1::3" if naming("factors")(run.shape) else None)
    title = f"sources of 12 and 4 samples with factors {case.factors}"
    job = ShardJob(run, case)
    counts = list(map(job.by_source, job.independent_epochs(FEWEST_RUNS)))
    weights = job.source_weights()
    expected = {source: weight / sum(weights.values()) for source, weight in weights.items()}
    yield f"training on {title}", Shares.of(counts, expected)
    if (validation := job.but(is_train=False, world_size=2)).case.fits(run.shape):
        sources = job.by_source(joined(validation.record().first))
        yield f"validation on {title}", Exact(dict(sorted(sources.items())))


def _refusal(run: Run, case: SettingsCase) -> HookError | None:
    refusal = run.rejection(
        _SETTINGS,
        is_train=case.is_train,
        resampled=case.resampled,
        factors=parsed(case.factors),
        num_sources=case.num_sources,
    )
    if refusal and isinstance(refusal.error, ImportError):
        raise refusal
    return refusal
