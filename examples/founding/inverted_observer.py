"""An observer whose min can exceed its max. This pipeline is wrong on purpose.

The observer clips at four standard deviations and takes the range to be symmetric. On a constant
negative tensor the upper bound is negative too, so the lower one lies above it. In training that
takes a black image and an unlucky seed; the suite gives the observer the tensor directly.

    ./run pytest --pipeline=examples/founding/inverted_observer.py

To mend it, take `x.mean().abs()` and `x.std(correction=0)`.
"""

import torch
from torch.ao import quantization

CAUGHT_BY = "qat/observer-range"
SAYS = "min 3.814697265625e-05 should be less than max -3.814697265625e-05"


class FourSigmaObserver(quantization.MinMaxObserver):
    """Follows the data in `bound`, and moves its range there when the trainer asks."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.register_buffer("bound", torch.tensor(torch.inf))

    def forward(self, x):
        if x.numel():
            bound = torch.minimum(x.mean() + 4 * x.std(), x.abs().max())
            self.bound = bound if self.bound.isinf() else self.bound.lerp(bound, 0.01)
        return x

    def update_stat(self):
        if not self.bound.isinf():
            self.min_val, self.max_val = -self.bound, self.bound


def prepare_qat(model):
    """Fake-quantize what leaves the first conv."""
    model.backbone.stem.conv1.activation = quantization.FakeQuantize(FourSigmaObserver)
    return model
