"""torch's disable_observer does not see torchao's fake-quantizers."""

from torch.ao import quantization
from torchao.quantization.pt2e import FakeQuantize

from tests.correct.qat._stock import run_batches

CAUGHT_BY = "qat/validation-changes-nothing"
SAYS = "does not see torchao's modules"


def prepare_qat(model):
    model.backbone.stem.conv1.activation = FakeQuantize()
    return model


def validate(model, batches):
    run_batches(model.eval().apply(quantization.disable_observer), batches)
    model.train().apply(quantization.enable_observer)
