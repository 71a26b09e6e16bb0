"""The quantized layer of a head gets fresh weights. The backbone is untouched."""

from tests.correct.qat._stock import quantize_head

CAUGHT_BY = "qat/keeps-function"
SAYS = "head (correlation"


def prepare_qat(model):
    return quantize_head(model, lambda layer: layer.reset_parameters())
