"""A pt2e quantizer that annotates no node inserts nothing, silently."""

from tests.correct.qat._pt2e import prepare_stem

CAUGHT_BY = "qat/quantizes"
SAYS = "has no fake-quantizer"


def prepare_qat(model, example_batch):
    prepare_stem(model, example_batch, configured=False)
    return model
