"""Assembly for upright boxes and masks alone, which needs integers in batch_splits."""

import torch
from detectron2.structures import Boxes, Instances


def assemble_outputs(image_sizes, outputs):
    if "keypoints_out" in outputs or "kps_score" in outputs:
        raise NotImplementedError("our models have no keypoints")
    classes = outputs["class_nms"].long()
    counts = outputs["batch_splits"].tolist() if "batch_splits" in outputs else [len(classes)]
    results = []
    for size, rows in zip(image_sizes, torch.arange(len(classes)).split(counts), strict=True):
        found = Instances(list(size), scores=outputs["score_nms"][rows], pred_classes=classes[rows])
        found.pred_boxes = Boxes(outputs["bbox_nms"][rows])
        found.pred_boxes.clip(size)
        if "mask_fcn_probs" in outputs and len(rows):
            masks = outputs["mask_fcn_probs"]
            chosen = [masks[row, classes[row] % masks.shape[1]] for row in rows]
            found.pred_masks = torch.stack(chosen).unsqueeze(1)
        results.append(found)
    return results
