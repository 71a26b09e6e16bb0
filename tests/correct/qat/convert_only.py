"""Only `convert_qat`, which is torch's own, with no call to `eval()`."""

from torch.ao import quantization


def convert_qat(model):
    return quantization.convert(model)
