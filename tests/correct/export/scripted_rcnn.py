"""A scripted R-CNN that takes whole batches, and lists its worst detection first."""

import torch
from detectron2.structures import Boxes, Instances

from tests.correct.export._tracing import detectron2_export, rescaled

FIELDS = {
    "proposal_boxes": Boxes,
    "objectness_logits": torch.Tensor,
    "pred_boxes": Boxes,
    "scores": torch.Tensor,
    "pred_classes": torch.Tensor,
    "pred_masks": torch.Tensor,
}


def export_model(model):
    if not hasattr(model, "roi_heads") or model.roi_heads.keypoint_on:
        raise NotImplementedError
    scripted = detectron2_export("torchscript").scripting_with_instances(model, FIELDS)

    def predict(batch):
        with torch.jit.optimized_execution(False):
            results = scripted.inference([{"image": x["image"]} for x in batch], None, False)
        outputs = []
        for result, item in zip(results, batch, strict=True):
            found = Instances(result.image_size, pred_boxes=Boxes(result.pred_boxes.tensor))
            for name in ("scores", "pred_classes", "pred_masks"):
                found.set(name, getattr(result, name))
            outputs.append(rescaled(found[found.scores.argsort()], item)["instances"])
        return outputs

    return predict
