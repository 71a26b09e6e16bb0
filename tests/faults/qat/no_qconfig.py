"""No layer has a qconfig, so nothing is inserted."""

from torch.ao import quantization

CAUGHT_BY = "qat/quantizes"
SAYS = "has no fake-quantizer"


def prepare_qat(model):
    return quantization.prepare_qat(model)
