"""Swapping detectron2's Conv2d drops the norm that it holds."""

from tests.correct.qat._stock import quantize_stem, stock, swap_convs

CAUGHT_BY = "qat/keeps-function"
SAYS = "computes other features"


def prepare_qat(model):
    return swap_convs(quantize_stem(model), lambda conv: stock(conv)[0])
