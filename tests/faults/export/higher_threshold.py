"""The export keeps only the surer of the model's detections."""

from tests.correct.export._tracing import one_by_one, traced

CAUGHT_BY = "export/rcnn-parity"
SAYS = "the score threshold, NMS or the limit"


def export_model(model, example_batch):
    model.roi_heads.box_predictor.test_score_thresh += 0.15
    return one_by_one(traced(model, example_batch))
