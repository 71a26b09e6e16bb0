"""Fake quantization is left switched off."""

from torch.ao import quantization

from tests.correct.qat._stock import quantize_stem

CAUGHT_BY = "qat/quantizes"
SAYS = "none of them changes its input"


def prepare_qat(model):
    return quantize_stem(model).apply(quantization.disable_fake_quant)
