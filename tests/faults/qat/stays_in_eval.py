"""The model is left in eval mode."""

from torch.ao import quantization

from tests.correct.qat._stock import run_batches

CAUGHT_BY = "qat/training-goes-on"
SAYS = "training of the model is False"


def validate(model, batches):
    run_batches(model.eval().apply(quantization.disable_observer), batches)
    model.apply(quantization.enable_observer)
