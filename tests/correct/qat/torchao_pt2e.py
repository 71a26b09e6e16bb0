"""torchao's pt2e flow, on a graph that is fixed to the example's shape."""

from torchao.quantization import pt2e
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e

from tests.correct.qat._pt2e import prepare_stem
from tests.correct.qat._stock import run_batches


def _without_modes(graph):
    graph.train = lambda mode=True: graph  # It has no norm and no dropout.
    return graph


def prepare_qat(model, example_batch):
    _without_modes(prepare_stem(model, example_batch)[0])
    return model


def validate(model, batches):
    model.eval().apply(pt2e.disable_observer)
    try:
        run_batches(model, batches)
    finally:
        model.train().apply(pt2e.enable_observer)


def convert_qat(model):
    layers = model.eval().backbone.stem.conv1
    layers[0] = _without_modes(convert_pt2e(layers[0]))
    return model
