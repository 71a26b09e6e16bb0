"""Layers are converted with no stubs around them, so int8 kernels get floats."""

from torch.ao import quantization

CAUGHT_BY = "qat/converts"
SAYS = "inference of the converted"


def prepare_qat(model):
    head = model.roi_heads.box_predictor if hasattr(model, "roi_heads") else model.head
    head.qconfig = quantization.get_default_qat_qconfig("x86")
    return quantization.prepare_qat(model)


def convert_qat(model):
    return quantization.convert(model.eval())
