"""The observers are off from the start, so every scale stays 1."""

from torch.ao import quantization

from tests.correct.qat._stock import quantize_stem

CAUGHT_BY = "qat/quantizes"
SAYS = "no observer has a range"


def prepare_qat(model):
    return quantize_stem(model).apply(quantization.disable_observer)
