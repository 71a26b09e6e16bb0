"""The model is changed in place and not returned."""

from tests.correct.qat._stock import quantize_stem

CAUGHT_BY = "qat/quantizes"
SAYS = "returned None, which is not a model"


def prepare_qat(model):
    quantize_stem(model)
