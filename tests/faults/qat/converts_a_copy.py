"""The converted copy is thrown away."""

from torch.ao import quantization

CAUGHT_BY = "qat/converts"
SAYS = "fake-quantizers are left"


def convert_qat(model):
    quantization.convert(model.eval())
    return model
