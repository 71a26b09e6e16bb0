"""The observers are off, but the batch norms go on learning."""

from torch.ao import quantization

from tests.correct.qat._stock import run_batches

CAUGHT_BY = "qat/validation-changes-nothing"
SAYS = "changed running_mean"


def validate(model, batches):
    run_batches(model.apply(quantization.disable_observer), batches)
    model.apply(quantization.enable_observer)
