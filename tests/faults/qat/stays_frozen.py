"""Parameters frozen for validation stay frozen."""

from torch.ao import quantization

from tests.correct.qat._stock import run_batches

CAUGHT_BY = "qat/training-goes-on"
SAYS = "differs in the gradient of"


def validate(model, batches):
    run_batches(model.eval().apply(quantization.disable_observer), batches)
    model.backbone.requires_grad_(False)
    model.train().apply(quantization.enable_observer)
