"""ONNX opset 11 has no half-pixel offset in RoiAlign."""

from tests.correct.export._tracing import one_by_one, through_onnx

CAUGHT_BY = "export/rcnn-parity"
SAYS = "below opset 16"


def export_model(model, example_batch):
    return one_by_one(through_onnx(model, example_batch, opset=11))
