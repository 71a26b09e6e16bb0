"""One layer of a head is quantized, and the backbone stays in float."""

from torch.ao import quantization

from tests.correct.qat._stock import quantize_head


def prepare_qat(model):
    return quantize_head(model)


def convert_qat(model):
    return quantization.convert(model.eval())
