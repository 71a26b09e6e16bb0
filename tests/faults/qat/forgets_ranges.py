"""The observers are reset just before conversion."""

from torch.ao import quantization

CAUGHT_BY = "qat/converts"
SAYS = "computes other features"


def convert_qat(model):
    for module in model.modules():
        if type(module) is quantization.MovingAverageMinMaxObserver:
            module.reset_min_max_vals()
    return quantization.convert(model.eval())
