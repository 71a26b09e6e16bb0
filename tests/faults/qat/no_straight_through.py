"""Plain rounding has a gradient of zero."""

from torch.ao.quantization import FakeQuantize

from tests.correct.qat._stock import quantize_stem

CAUGHT_BY = "qat/gradients-pass"
SAYS = "no gradient passes Rounding"


class Rounding(FakeQuantize):
    def forward(self, x):
        super().forward(x)
        return (x / self.scale).round() * self.scale


def prepare_qat(model):
    return quantize_stem(model, Rounding.with_args())
