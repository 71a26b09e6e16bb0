"""The stub is an attribute that no forward pass uses."""

from torch.ao import quantization

CAUGHT_BY = "qat/quantizes"
SAYS = "calls none of them"


def prepare_qat(model):
    model.quant = quantization.QuantStub(quantization.default_qat_qconfig)
    return quantization.prepare_qat(model)
