"""Validation's inputs are on the scale of training's."""

from __future__ import annotations

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation
from pipecert.harness.watch.inputs import DELIVERED, Range, ranges_of
from pipecert.harness.watch.loaders import Loader, counted
from pipecert.harness.watch.rules.declaring import Suspicion, loader_rule
from pipecert.harness.watch.run import WatchedRun

_FEWEST_VALUES = 32
# Resizing smooths an image, and so narrows its range.
_GROSS_RATIO, _GROSS_RATIO_IF_RESIZED = 3.8, 8.0
_MOST_DRIFT = 10.0


@loader_rule("validation's inputs are scaled as training's are", "validation")
def same_scale(run: WatchedRun, loader: Loader) -> str | None:
    """They are measured at the model's first layer where that is on the CPU, and otherwise as they
    are delivered. A forgotten normalisation or division by 255 fails. Colour jitter, mixup and
    other sizes do not, and a series that drifts is a warning."""
    own = ranges_of(loader)
    compared = []
    for training in run.training_of(loader):
        seen = ranges_of(training)
        shared = sorted(own.keys() & seen.keys(), key=lambda where: (where == DELIVERED, where))
        compared += [(where, training, seen[where], own[where]) for where in shared[:1]]
    compared = [each for each in compared if min(each[2].count, each[3].count) >= _FEWEST_VALUES]
    if not compared:
        raise NoEvidence("the inputs are not real numbers or pixels, or too few")
    if all(_is_gross(theirs, mine) for _, _, theirs, mine in compared):
        where, training, theirs, mine = compared[0]
        place = "as they are delivered" if where == DELIVERED else f"at the first layer, {where},"
        is_bytes = max(theirs.size, mine.size) > 40 * min(theirs.size, mine.size)
        if _drifts(loader, training, theirs, mine):
            raise Suspicion(
                "its inputs are a series that drifts",
                f"gives inputs from {mine.summary}, and training from {theirs.summary}. The "
                "series drifts, or is not scaled alike",
            )
        raise Violation(
            f"{place} its inputs are scaled unlike those from {training.site}",
            expected=f"{theirs.summary}, as in training",
            actual=str(mine.summary),
            cause="only one of the two divides by 255."
            if is_bytes
            else "only one of the two is normalised, or one is normalised twice.",
        )
    return _other_labels(run, loader)


def _other_labels(run: WatchedRun, loader: Loader) -> str | None:
    """Only a warning, since the loop may map them back, as for a subset of ImageNet's classes."""
    own = _labels(loader)
    trained = set().union(*map(_labels, run.training_of(loader)))
    if moved := {name for name, _ in own - trained} & {name for name, _ in trained}:
        return (
            f"has other labels than training for {counted(len(moved), 'class')}, as when a split "
            "lacks a folder. Unless they are mapped back, give both one class_to_idx"
        )
    return None


def _labels(loader: Loader) -> set[tuple[int, int]]:
    sources = (loader.first.process.sources[number] for number in loader.built.sources)
    return {pair for source in sources for pair in source.labels.items()}


def _drifts(loader: Loader, training: Loader, theirs: Range, mine: Range) -> bool:
    """Windows of a series differ in their level, and a later part may lie at another."""
    is_near = max(theirs.size, mine.size) < _MOST_DRIFT * min(theirs.size, mine.size)
    if len(mine.shape) > 2 or not is_near or mine.deviation > _GROSS_RATIO * theirs.deviation:
        return False
    for each in (loader, training):
        looks = [look[2:] for tally in each.first.tallies for look in tally.looks if len(look) == 4]
        means, deviations = np.reshape(looks, (-1, 2)).T
        if len(looks) >= 8 and means.std() > min(np.median(deviations), 2 * np.diff(means).std()):
            return True
    return False


def _is_gross(first: Range, second: Range) -> bool:
    ratio = max(first.size, second.size) / min(first.size, second.size)
    if ratio >= (_GROSS_RATIO if first.shape == second.shape else _GROSS_RATIO_IF_RESIZED):
        return True
    plain, centred = sorted((first, second), key=lambda each: each.negative)
    if plain.low < 0 or centred.negative < 0.15:
        return False
    # One has no negative value and the other many. Added noise does that too, but keeps the mean.
    shift, widening = (
        abs(plain.mean - centred.mean) / plain.deviation,
        centred.deviation / plain.deviation,
    )
    return shift >= 1.2 or (shift >= 0.3 and widening >= 1.7) or widening >= 3.5
