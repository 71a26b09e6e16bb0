"""Gradients are switched off for the whole process."""

import torch
from torch.ao import quantization

from tests.correct.qat._stock import run_batches

CAUGHT_BY = "qat/training-goes-on"
SAYS = "gradients are still switched off"


def validate(model, batches):
    run_batches(model.eval().apply(quantization.disable_observer), batches)
    torch.set_grad_enabled(False)
    model.train().apply(quantization.enable_observer)
