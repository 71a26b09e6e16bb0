"""Eager and in place: the backbone alone, unfused, with per-tensor weights and no fused kernels."""

from torch.ao import quantization

from tests.correct.qat._stock import run_batches, stock, swap_convs


def _wrapped(conv):
    layers = stock(conv)
    layers[0] = quantization.QuantWrapper(layers[0])
    layers[0].qconfig = quantization.default_qat_qconfig
    return layers


def prepare_qat(model):
    swap_convs(model.backbone, _wrapped)
    return quantization.prepare_qat(model, inplace=True)


def validate(model, batches):
    model.eval().apply(quantization.disable_observer)
    run_batches(model, batches)
    model.train().apply(quantization.enable_observer)


def convert_qat(model):
    return quantization.convert(model.eval(), inplace=True)
