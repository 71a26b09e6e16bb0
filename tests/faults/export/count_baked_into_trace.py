"""A plain trace turns the example's number of detections into a constant."""

import torch
from detectron2.structures import Boxes, Instances

from tests.correct.export._tracing import one_by_one, unscaled

CAUGHT_BY = "export/rcnn-parity"
SAYS = ": forward\n  RuntimeError: split_with_sizes"  # The error, right after three frames.


def export_model(model, example_batch):
    def flat(image):
        found = unscaled(model, image)
        return found.pred_boxes.tensor, found.scores, found.pred_classes, found.pred_masks

    model.requires_grad_(False)
    graph = torch.jit.trace(flat, example_batch[0]["image"], check_trace=False)

    def run(image):
        boxes, scores, classes, masks = graph(image)
        fields = {"scores": scores, "pred_classes": classes, "pred_masks": masks}
        return Instances(image.shape[1:], pred_boxes=Boxes(boxes), **fields)

    return one_by_one(run)
