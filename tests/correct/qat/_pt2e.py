"""torchao's pt2e flow on the stem alone, since exporting takes time for each layer."""

import torch
from torchao.quantization.pt2e.quantize_pt2e import prepare_qat_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

from tests.correct.qat._stock import stock


def prepare_stem(model, example_batch, *, configured=True, with_norm=False):
    example = model.preprocess_image(example_batch).tensor
    layers = model.backbone.stem.conv1 = stock(model.backbone.stem.conv1)
    if with_norm:
        layers = model.backbone.stem.conv1 = torch.nn.Sequential(layers)
    exported = torch.export.export(layers[:1], (example,), strict=True).module()
    quantizer = x86.X86InductorQuantizer()
    if configured:
        quantizer.set_global(x86.get_default_x86_inductor_quantization_config(is_qat=True))
    layers[0] = prepare_qat_pt2e(exported, quantizer)
    return layers
