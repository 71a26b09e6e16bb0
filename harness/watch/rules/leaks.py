"""No sample that is scored has shaped the model."""

from __future__ import annotations

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.order.arrays import unique
from pipecert.harness.watch import events
from pipecert.harness.watch.identities import halves, recurrence
from pipecert.harness.watch.loaders import Loader, counted
from pipecert.harness.watch.overlap import Overlap, overlap
from pipecert.harness.watch.processes import Pass
from pipecert.harness.watch.recorder import layout
from pipecert.harness.watch.rules.declaring import Suspicion, loader_rule
from pipecert.harness.watch.rules.ranks import UNKNOWN_SAMPLES
from pipecert.harness.watch.run import WatchedRun

_MOST_COMPARED = 8


@loader_rule("no sample is both trained and validated on", "validation")
def no_leak(run: WatchedRun, loader: Loader) -> str | None:
    """As told by its place in a dataset, its file's bytes, or its content. An extra pass over the
    training set is fine beside a true validation, unless it is named like `val_loader`. Short or
    blank samples count only where chance does not explain them. Each model of a cross-validation
    is judged alone, unless it keeps the last one's weights. Models that are scored on splits that
    partly overlap are a warning."""
    if not run.trained_before(loader):
        raise NoEvidence("no training came before validation")
    found = run.overlap_with_training(loader)
    if found.shared:
        training = run.training_of(loader)
        sites = ", ".join(dict.fromkeys(each.site for each in training))
        raise Violation(
            f"{found.shared:,} of its {counted(found.size, 'sample')} were trained on, through "
            f"{sites}\n{_evidence(found, 'training')}",
            cause=_cause(found, loader, training),
        )
    warning = _require_new_weights(run, loader)
    if (loader.first.column("flags") & layout.BARE_INDEX).all():
        raise NoEvidence("it delivers bare indices, and no samples")
    if not (loader.first.column("content").any() or _shares_a_dataset(run, loader)):
        raise NoEvidence("its samples are of another dataset, and not in main memory")
    warning = warning or _other_split(run, loader) or _trained_split(run, loader)
    if all(map(_is_untraceable, run.training_of(loader))) and not _shares_a_dataset(run, loader):
        raise Suspicion(UNKNOWN_SAMPLES, warning)
    return warning


def _is_untraceable(training: Loader) -> bool:
    if not training.augments or training.first.column("origin").any():
        return False
    rounds = halves(training)
    return rounds is not None and not recurrence(*rounds)


def _require_new_weights(run: WatchedRun, loader: Loader) -> str | None:
    """Weights that go on to another split have seen what that one holds out."""
    scored = [each for each in run.loaders if each.role in ("validation", "extra pass")]
    own = [each for each in scored if each.first.process is loader.first.process]
    for later in own[own.index(loader) + 1 :][:_MOST_COMPARED]:
        trained = _shaping(run, later.first)
        before = [each for each in trained if each.time < loader.first.time]
        if not before or trained[-1].time < loader.passes[-1].time:
            continue
        is_split = overlap(loader, trained[-1:]).shared and not overlap(later, trained[-1:]).shared
        if is_split and (found := overlap(later, before)).shared:
            said = (
                f"is followed by another split, at {later.site}, of whose "
                f"{counted(found.size, 'sample')} the same weights were trained on {found.shared:,}"
            )
            if later.site != loader.site:
                return said
            raise Violation(
                f"it {said}\n{_evidence(found, 'training')}",
                cause="one model goes on from split to split. Build a new one for each fold, or "
                "keep the split.",
            )
    return None


def _shaping(run: WatchedRun, scored: Pass) -> list[Pass]:
    """The training passes that its weights are known to come from, whatever the optimizer."""
    told = [e for e in scored.process.all(events.OptimizerEvent) if e.at <= scored.rows[0]]
    start = next((event for event in reversed(told) if event.weights != "kept"), None)
    if start is None or start.weights != "new":
        return []
    passes = (p for each in run.having("training") for p in each.passes)
    own = (p for p in passes if p.process is scored.process)
    return sorted(
        (p for p in own if start.at - 1 <= p.rows[-1] < scored.rows[0]), key=lambda p: p.time
    )


def _shares_a_dataset(run: WatchedRun, loader: Loader) -> bool:
    """Only then do places tell anything."""
    first = [loader.first, *(each.first for each in run.training_of(loader))]
    own, *others = (set(unique(p.column("place") >> layout.POSITION_BITS)) for p in first)
    return any(own & other - {-1} for other in others)


def _trained_split(run: WatchedRun, loader: Loader) -> str | None:
    """A pass over some training samples may be in the place of the test, or of the validation."""
    end = max(each.time for each in run.trained_before(loader))
    own = [each for each in run.loaders if each.stage == loader.stage]
    is_validated = any(each.role == "validation" and each.first.time < end for each in own)
    size = min(each.first.dataset.length or 0 for each in run.training_of(loader))
    for other in (each for each in own if each.role == "extra pass" and each.first.is_whole):
        if other.first.time > max(end, loader.first.time) and not _shares_a_dataset(run, other):
            when, split = "after training", "test"
        elif other.first.time < end and not is_validated:
            when, split = "between epochs", "validation"
        else:
            continue
        is_part = (other.first.dataset.length or 0) < 0.5 * size
        is_scored = is_part and not other.first.changed("batch_norms")
        if is_scored and run.overlap_with_training(other).shared:
            return (
                f"is held out, but the one at {other.site}, which is scored {when}, holds "
                f"training samples. If that is the {split} set, it leaks"
            )
    return None


def _other_split(run: WatchedRun, loader: Loader) -> str | None:
    """Folds share no sample, and a kept split shares all. Repeated random splits may be meant."""
    alike = [each for each in run.having("validation") if each.site == loader.site]
    earlier = [each for each in alike if each.stage < loader.stage]
    if len({each.stage for each in earlier}) != 1:
        return None
    found = [overlap(loader, each.passes) for each in earlier[:_MOST_COMPARED]]
    most = max(found, key=lambda each: each.shared)
    is_whole = all(any(p.is_whole for p in each.passes) for each in (loader, *earlier))
    if (
        is_whole
        and 0 < most.shared < 0.9 * most.size
        and earlier[0].first.size == loader.first.size
    ):
        return (
            f"scores each model on another split: two have {most.shared:,} of {most.size:,} "
            "samples in common. Unless that is meant, their scores cannot be compared"
        )
    return None


def _evidence(found: Overlap, other: str) -> str:
    pairs = [
        f"{own} is {other}'s {theirs}"
        for own, theirs in found.examples
        if min(own, theirs) >= 0 and max(own, theirs) < 1 << 62
    ]
    return f"each is known by {found.told_by}" + (f": index {', '.join(pairs)}" if pairs else "")


def _cause(found: Overlap, loader: Loader, training: list[Loader]) -> str:
    if found.shared >= found.size:
        return "both loaders read the same data, or the training set includes the validation set."
    if len({(p.loader.fingerprint, p.loader.sampling) for p in training[0].rounds[0].values()}) > 1:
        return "each rank makes a split of its own. Give the split one seed on all ranks."
    if len(training) > 1 and len({each.built.site for each in training}) == 1:
        return "the data is split anew for each epoch."
    if "place" in found.told_by:
        return "the two splits overlap, or samples were repeated before the data was split."
    return "samples were copied into both splits, or were oversampled before the data was split."


@loader_rule("observers are not calibrated on the data that is scored", "calibration")
def calibrates_apart(run: WatchedRun, loader: Loader) -> None:
    """A pass without gradients that sets the ranges of observers has no sample in common with a
    later one that leaves them alone."""
    observing = [each for each in loader.passes if each.changed("observers")]
    start = min(each.time for each in observing)
    is_judged = False
    for other in run.loaders:
        later = [
            p for p in other.passes if p.time > start and not p.changed("observers") and p.rank == 0
        ]
        if (
            other.role not in ("validation", "calibration")
            or other.stage != loader.stage
            or not later
        ):
            continue
        is_judged = True
        found = overlap(Loader(other.role, other.why, other.stage, [{0: later[0]}]), observing)
        if found.shared and not (run.trained_before(other) and run.is_training_set(other)):
            raise Violation(
                f"observers took their ranges from {found.shared:,} of the "
                f"{counted(found.size, 'sample')} "
                f"that the loader at {other.site} then scores\n{_evidence(found, 'calibration')}",
                cause="the model is calibrated on its test data. Calibrate on a part of the "
                "training set.",
            )
    if not is_judged:
        raise NoEvidence("nothing is scored after the calibration")
