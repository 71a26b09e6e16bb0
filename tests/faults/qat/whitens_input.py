"""The input is divided by its spread before it is quantized."""

from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by

CAUGHT_BY = "qat/flat-images"
SAYS = "should be finite"


def prepare_qat(model):
    model.backbone.register_forward_pre_hook(lambda _, given: given[0] / given[0].std())
    return observed_by(model, MinMaxObserver)
