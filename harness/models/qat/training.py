"""Judge a prepared model in training, and its observers one by one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import HookError, NoEvidence, Violation
from pipecert.harness.models.calling import Batch
from pipecert.harness.models.qat import bypasses, observers
from pipecert.harness.models.qat.cases import TensorsCase
from pipecert.harness.models.qat.observers import Unit
from pipecert.harness.models.qat.parts import Pass, least_alike
from pipecert.harness.models.qat.prepared import Prepared, using_model_of
from pipecert.harness.models.qat.snapshots import Snapshot, shown
from pipecert.reference_impl.qat import fake_quantizers, set_training

# Low enough for a ReLU6 in place of a ReLU. Other weights, or a lost norm, give far less.
_SAME_FUNCTION = 0.8


def check_quantizes(subject: Prepared) -> None:
    """Raise unless a fake-quantizer rounds a tensor, with a scale that comes from data."""
    with subject.recording() as seen, bypasses.watching(subject) as passed_by:
        subject.warm_up()
    quantizers = fake_quantizers(subject.model)
    called = [unit for unit in subject.units if unit.layer in quantizers and unit.layer in seen]
    has = f"the prepared {subject.name} has {len(quantizers)} fake-quantizers"
    if not called:
        raise Violation(
            f"{has}, but a training step calls none of them",
            cause="they are attached to layers that the model's forward pass does not use.",
        )
    pairs = [seen[unit.layer] for unit in called]
    if all(output is not None and torch.equal(given, output) for given, output in pairs):
        raise Violation(
            f"{has}, but none of them changes its input",
            cause="fake quantization is switched off. If your trainer switches it on later, "
            "do that in the hook too. Or the straight-through estimator is the wrong way round.",
        )
    is_learned = any(True for unit in called for _ in unit.module.parameters())
    if all(unit.is_fresh for unit in called) and not is_learned:
        raise Violation(
            f"{has}, but no observer has a range after a training step",
            cause="the observers are switched off, so every scale stays at 1.",
        )
    bypasses.require_used(subject, passed_by, len(called))


def check_gradients(run: Run, subject: Prepared) -> None:
    """Raise unless each kind of unit lets a gradient through."""
    for original, like in subject.kinds:
        unit, given = original.observing_copy(), like.clone().requires_grad_()
        with _observing(run, unit, "its usual input"):
            unit.module(like)
            observers.update_stats(unit.module)
            output = unit.module(given)
            if output.requires_grad:
                output.sum().backward()
        if given.grad is None or not given.grad.any():
            raise Violation(
                f"no gradient passes {type(unit.module).__name__} at {unit.layer}",
                cause="rounding has a gradient of zero, so it needs a straight-through estimator.",
            )
        if any(parameter.requires_grad for parameter in unit.module.parameters()):
            _check_learned_bounds(run, original, like)


def _check_learned_bounds(run: Run, original: Unit, like: Tensor) -> None:
    """Raise if clipped values train one end of a learned range, and not the other."""

    def clip(sign: int, *, nudged: bool = False) -> tuple[Tensor, bool]:
        """The output far past one end, and whether it gives any parameter a gradient."""
        unit = original.observing_copy()
        learned = [each for each in unit.module.parameters() if each.requires_grad]
        with _observing(run, unit, "values far outside its range"):
            with torch.no_grad():
                unit.module(like)
                observers.switch(unit.module, "observer_enabled", False)
                for parameter in learned if nudged else ():
                    parameter.add_(parameter.abs() / 4 + 0.01)
            unit.module.zero_grad()
            output = unit.module(torch.full_like(like, sign * 100 * (like.abs().max().item() + 1)))
            if output.requires_grad:
                output.sum().backward()
        return output.detach(), any(p.grad is not None and p.grad.any() for p in learned)

    for sign, end in (-1, "lower"), (1, "upper"):
        output, learns = clip(sign)
        # An end that no parameter moves, such as PACT's zero, has nothing to learn.
        if not learns and clip(-sign)[1] and not output.allclose(clip(sign, nudged=True)[0]):
            raise Violation(
                f"the learned {end} bound of {type(original.module).__name__} at {original.layer} "
                "gets no gradient from the values that it clips",
                cause="the backward pass handles clipping at the other end only.",
            )


def check_same_function(subject: Prepared) -> None:
    """Raise unless, with rounding off, the backbone and heads compute what they did in float."""
    if not all(hasattr(m, "fake_quant_enabled") for m in fake_quantizers(subject.model).values()):
        raise NoEvidence("the fake-quantizers have no switch")
    observers.switch(subject.model, "fake_quant_enabled", False)
    blueprint, original, tried = subject.blueprint, subject.blueprint.build(), []
    # Calibration moves the running statistics, and folding a norm drops the batch's: one of the
    # two modes is untouched.
    for training in (True, False):
        with subject.running("a forward pass"):
            if not training:
                set_training(subject.model, False)
            actual = Pass(subject.model, blueprint)
        expected = Pass(original.train(training), blueprint)
        scores = expected.likenesses(actual, subject.run, "prepare_qat")
        if not scores:
            raise NoEvidence(
                "the prepared model has no backbone, head or output like the float one's"
            )
        tried.append(least_alike(scores))
        if tried[-1][0] >= _SAME_FUNCTION:
            return
    score, part = max(tried)
    raise Violation(
        f"with rounding off, the prepared {subject.name} computes other features than "
        f"the float one in its {part} (correlation {score:.2f})",
        cause="layers are swapped without their weights, or without the `norm` and "
        "`activation` that detectron2's Conv2d holds.",
    )


def check_training(subject: Prepared, batches: Sequence[tuple[str, Batch]]) -> None:
    """Raise unless each of these titled batches leaves sound ranges and finite losses."""
    for title, batch in batches:
        try:
            losses = subject.step(batch)
        finally:  # This names the layer, and an error would not.
            for unit in subject.units:
                if not unit.is_fresh:
                    observers.check_range(unit, title)
        if not all(map(math.isfinite, losses.values())):
            raise Violation(
                f"the losses of the prepared {subject.name} on {title} are not finite",
                actual=losses,
                cause="a fake-quantizer divides by a scale of zero, or a box has no area.",
            )


def check_observers(run: Run, subject: Prepared, case: TensorsCase) -> None:
    """Raise unless each kind of unit has a sound range and scale after each of the tensors."""
    seen = case.in_words()
    for unit, tensors in _copies(subject, case):
        for tensor in tensors:
            try:
                with _observing(run, unit, seen):
                    output = unit.module(tensor)
                    observers.update_stats(unit.module)
            except HookError:
                if not unit.is_fresh:
                    observers.check_range(unit, seen)
                raise
            observers.check_range(unit, seen)
            _check_output(run, unit, output, seen)


def _check_output(run: Run, unit: Unit, output: object, seen: str) -> None:
    cause = "a range of zero is not widened to a smallest scale."
    if callable(calculate := getattr(unit.observer, "calculate_qparams", None)):
        with _observing(run, unit, seen):
            scale = torch.as_tensor(calculate()[0])
        if not (scale.isfinite() & (scale > 0)).all():
            gives = f"gives the scale {scale.min().item()}"
            raise Violation(f"{unit.title} saw {seen}, and {gives}", cause=cause)
    if isinstance(output, Tensor) and not output.isfinite().all():
        raise Violation(f"{unit.title} saw {seen}, and its output is not finite", cause=cause)


def check_empty_input(run: Run, subject: Prepared, case: TensorsCase) -> None:
    """Raise if the last tensor, which is empty, changes what any kind of observer holds."""
    seen = case.in_words()
    copies = [pair for pair in _copies(subject, case) if pair[0].observer is not None]
    if not copies:
        raise NoEvidence("no fake-quantizer has an observer with `min_val` and `max_val`")
    for unit, tensors in copies:
        observer: Any = unit.observer
        with _observing(run, unit, seen):
            for tensor in tensors[:-1]:
                unit.module(tensor)
            observers.update_stats(unit.module)
            before = Snapshot(observer)
            # Per-channel rounding is for weights, which are never empty: only observing is tried.
            (observer if unit.is_per_channel else unit.module)(tensors[-1])
            observers.update_stats(unit.module)
        for _, name, old, new in before.changes():
            if isinstance(old, Tensor) and old.is_floating_point():  # A count of calls may go up.
                raise Violation(
                    f"{unit.title} saw {seen}, and its {name} went "
                    f"from {shown(old)} to {shown(new)}",
                    cause="an empty tensor is not skipped. A head gets one when nothing is found.",
                )


def _copies(subject: Prepared, case: TensorsCase) -> Iterator[tuple[Unit, list[Tensor]]]:
    """A copy of each kind of unit that can meet the case's tensors, and those tensors."""
    tried = False
    for unit, like in subject.kinds:
        tensors = [observers.tensor_for(unit, like, *each) for each in case.tensors]
        if all(tensor is not None for tensor in tensors):
            tried = True
            yield unit.observing_copy(), [tensor for tensor in tensors if tensor is not None]
    if not tried:
        raise NoEvidence("no observer of the model can meet such a tensor")


def _observing(run: Run, unit: Unit, seen: str) -> AbstractContextManager[None]:
    cause = "the observer does not handle this input, which a layer can produce."
    return using_model_of(run, "prepare_qat", f"{unit.title} saw {seen}, and", cause)
