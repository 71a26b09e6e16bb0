"""Find fake-quantizers that are called, while the model goes on with their float input."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from pipecert.harness.checks.violations import HookError, Violation
from pipecert.harness.models.qat.next_step import NextStep
from pipecert.harness.models.qat.observers import Unit
from pipecert.harness.models.qat.prepared import Prepared
from pipecert.harness.models.qat.snapshots import Snapshot


@contextlib.contextmanager
def watching(subject: Prepared) -> Iterator[dict[Unit, Tensor]]:
    """Afterwards, the units whose input got a gradient though no rounded copy of it did."""
    calls: list[tuple[Unit, Tensor]] = []
    reached: set[int] = set()
    rounded: set[int] = set()
    used: set[Unit] = set()
    suspects: dict[Unit, Tensor] = {}

    def note(unit: Unit, _module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        given = inputs[0] if inputs else None

        def note_use(_gradient: Tensor) -> None:
            rounded.add(id(given))
            used.add(unit)

        if isinstance(given, Tensor) and given.requires_grad and _has_gradient(output):
            calls.append((unit, given))
            hooks.enter_context(given.register_hook(lambda _: reached.add(id(given))))
            hooks.enter_context(output.register_hook(note_use))

    with contextlib.ExitStack() as hooks:
        for unit in subject.units:
            hooks.enter_context(unit.module.register_forward_hook(functools.partial(note, unit)))
        yield suspects
    passed_by = reached - rounded
    suspects |= {u: given for u, given in calls if id(given) in passed_by and u not in used}


def _has_gradient(output: object) -> bool:
    return isinstance(output, Tensor) and output.requires_grad


def require_used(subject: Prepared, suspects: dict[Unit, Tensor], called: int) -> None:
    """An unused activation may belong to a branch without a loss, so it is only a warning."""
    weights = [unit for unit, given in suspects.items() if isinstance(given, nn.Parameter)]
    if not (units := weights or list(suspects)) or _matter(subject, units):
        return
    problem = f"the output of the fake-quantizer at {units[0].layer} has no effect on the loss"
    if weights or len(units) == called:
        raise Violation(
            f"in the prepared {subject.name}, {problem}",
            cause="the layer goes on with the float tensor, and the rounded one is thrown away.",
        )
    subject.run.warn(f"In the prepared {subject.name}, {problem}.")


def _matter(subject: Prepared, units: list[Unit]) -> bool:
    """A rounded tensor may be used without a gradient, as through `detach` or `.data`."""
    start = Snapshot(subject.model)
    usual = NextStep(subject, subject.model).values
    start.restore()
    with contextlib.ExitStack() as hooks:
        for unit in units:
            hooks.enter_context(unit.module.register_forward_hook(lambda _m, _i, x: x / 2 + 1))
        try:
            return NextStep(subject, subject.model).values != usual
        except HookError:
            return True
