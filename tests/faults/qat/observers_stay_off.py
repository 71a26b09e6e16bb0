"""The observers are never switched on again."""

from torch.ao import quantization

from tests.correct.qat._stock import run_batches

CAUGHT_BY = "qat/training-goes-on"
SAYS = "observer_enabled of"


def validate(model, batches):
    run_batches(model.eval().apply(quantization.disable_observer), batches)
    model.train()
