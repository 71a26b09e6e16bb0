"""What a script did with each pass, as told by what followed its deliveries."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipecert.harness.order.arrays import unique
from pipecert.harness.watch import events
from pipecert.harness.watch.processes import Array, Pass, Process
from pipecert.harness.watch.recorder import layout

Kind = Literal["trained", "scored", "unused", "unclear"]

_MODE = layout.EVAL_MODE | layout.MODE_SET


@dataclass(frozen=True)
class Use:
    """`stage` tells apart the models that one process trains in turn, as in cross-validation."""

    kind: Kind
    why: str
    stage: int = 0


def uses_in(process: Process) -> dict[Pass, Use]:
    passes = [each for each in process.passes if each.size]
    timeline = _Timeline(process, passes)
    found = {each: timeline.use_of(each) for each in passes}
    starts = _stage_starts(process, [each for each in passes if found[each][0] == "trained"])
    stages = {each: int(np.searchsorted(starts, each.rows[0], "right")) for each in passes}
    # A sanity pass comes before the first step of the model that it belongs to.
    later: dict[int, int] = {}
    followed: set[int] = set()
    for each in reversed(passes):
        if found[each][0] == "scored":
            is_first = each is timeline.first_of[each.loader.number]
            is_last = stages[each] not in followed
            if is_first and is_last and later.get(each.loader.number) == stages[each] + 1:
                stages[each] += 1
            else:
                followed.add(stages[each])
            later[each.loader.number] = stages[each]
    return {each: Use(*found[each], stages[each]) for each in passes}


class _Timeline:
    """A process's deliveries in order. One step may take several, from one loader or more."""

    def __init__(self, process: Process, passes: list[Pass]) -> None:
        self._flags, self._backwards = process.batches["flags"], process.batches["backwards"]
        self.first_of = {each.loader.number: each for each in reversed(passes)}
        ends = (self._backwards > 0) | self._has(layout.MODE_SET)
        self._step = np.cumsum(ends, dtype=np.int32) - ends
        self._is_step_trained = np.append(self._backwards[ends] > 0, False)
        ran, ran_without_grad = self._has(layout.FORWARD), self._has(layout.FORWARD_GRAD_OFF)
        self._is_scored = (ran_without_grad & self._has(_MODE)) | (
            self._has(layout.GRAD_OFF) & (ran_without_grad | ~ran)
        )
        # Under torch.compile, or without nn.Module, no forward pass is seen.
        is_trained = self._backwards > 0
        self._sees_forwards = ran[is_trained].mean() > 0.5 if is_trained.any() else ran.any()
        optimized = [each for each in passes if self._has(layout.OPTIMIZED, each.rows).any()]
        ahead = [each for each in passes if self._backwards[each.rows[-1]] > 1]
        self._read_ahead = Counter((each.loader.site, each.dataset.length) for each in ahead)
        self._optimized_sites = {(each.loader.site, each.dataset.length) for each in optimized}

    def _has(self, flags: int, rows: Array | slice = slice(None)) -> Array:
        has: Array = self._flags[rows] & flags != 0
        return has

    def use_of(self, each: Pass) -> tuple[Kind, str]:
        rows = each.rows
        direct = self._backwards[rows] > 0
        is_usual = direct.sum() >= max(2, len(rows) / 2)
        steps = unique(self._step[rows if is_usual else rows[~self._is_scored[rows]]])
        trained_steps = int(self._is_step_trained[steps].sum())
        ran = self._has(layout.FORWARD, rows)
        if trained_steps > 1 or (direct & ~self._is_scored[rows]).any():
            return self._use_with_backwards(each, trained_steps)
        if ran.any():
            is_off = self._has(layout.FORWARD_GRAD_OFF, rows).any()
            return (
                "scored",
                f"a model ran on it {'without gradients' if is_off else 'with no backward pass'}",
            )
        if each.changed("batch_norms") or each.changed("observers"):
            return "scored", "a model ran on it with no backward pass"
        if self._sees_forwards:
            return "unused", "no model ran on it"
        if self._has(layout.GRAD_OFF | layout.EVAL_MODE, rows).any():
            return "scored", "it was read in evaluation mode or without gradients"
        return "unclear", "no backward pass followed it, and no forward pass could be seen"

    def _use_with_backwards(self, each: Pass, steps: int) -> tuple[Kind, str]:
        rows = each.rows
        is_direct = (self._backwards[rows] > 0).any()
        if steps < 2 and len(rows) > 2 and not self._has(layout.FORWARD, rows[:-1]).any():
            # A thread that reads ahead does that too, but in every epoch.
            is_repeated = self._read_ahead[each.loader.site, each.dataset.length] > 1
            if not is_repeated and (self._backwards[rows[-1]] > 2 or each.end == "exhausted"):
                return "unclear", "it was read to its end before the first backward pass"
        elif not is_direct and self._has(layout.FORWARD_GRAD_OFF, rows).any():
            return "unclear", "it is read within training steps, but runs without gradients"
        is_look = len(rows) == 1 and not each.end and not self._has(layout.OPTIMIZED, rows).any()
        if is_look and is_direct and self._optimized_sites and self._has(_MODE, rows).any():
            return "unclear", "gradients were taken on one batch, but no optimizer stepped"
        is_optimized = (each.loader.site, each.dataset.length) in self._optimized_sites
        if is_direct and self._optimized_sites and not is_optimized and len(rows) > 1:
            if self._has(layout.EVAL_MODE, rows[:1]).any():
                return "scored", "a model ran on it in evaluation mode, and no optimizer stepped"
            if not self._has(layout.OPTIMIZED, slice(rows[0], rows[-1])).any():
                return "unclear", "backward passes followed it, but no optimizer stepped"
        return "trained", "backward passes followed its batches"


def _stage_starts(process: Process, trained: list[Pass]) -> list[int]:
    """The rows at which a new optimizer or new weights begin, unless they do in every epoch."""
    starts, renewals = set[int](), set[int]()
    for event in process.all(events.OptimizerEvent)[1:]:
        running = [each for each in trained if each.rows[0] < event.at <= each.rows[-1] + 1]
        earlier = [each for each in trained if running and each.rows[0] < running[0].rows[0]]
        if earlier and event.weights != "edited":
            before, now = earlier[-1].loader, running[0].loader
            is_other = (before.fingerprint, before.sampling) != (now.fingerprint, now.sampling)
            (starts if event.has_new_parameters or is_other else renewals).add(
                int(running[0].rows[0])
            )
    return sorted(starts if len(renewals) >= len(trained) - 1 - len(starts) else starts | renewals)
