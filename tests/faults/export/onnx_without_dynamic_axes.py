"""The ONNX graph takes only the example's size."""

from tests.correct.export._tracing import one_by_one, through_onnx

CAUGHT_BY = "export/retinanet-parity"
SAYS = "padded_size"


def export_model(model, example_batch):
    return one_by_one(through_onnx(model, example_batch, opset=16, dynamic=False))
