"""The stock convs get fresh weights."""

from tests.correct.qat._stock import quantize_stem, stock, swap_convs

CAUGHT_BY = "qat/keeps-function"
SAYS = "computes other features"


def _fresh(conv):
    layers = stock(conv)
    layers[0].reset_parameters()
    return layers


def prepare_qat(model):
    swap_convs(model.backbone.res3, _fresh)
    return quantize_stem(model)
