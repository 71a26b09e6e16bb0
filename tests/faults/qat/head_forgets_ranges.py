"""Only a head is quantized, and its observers are reset just before conversion."""

from torch.ao import quantization

from tests.correct.qat._stock import quantize_head

CAUGHT_BY = "qat/converts"
SAYS = "head (correlation"


def prepare_qat(model):
    return quantize_head(model)


def convert_qat(model):
    for module in model.modules():
        if hasattr(module, "reset_min_max_vals"):
            module.reset_min_max_vals()
    return quantization.convert(model.eval())
