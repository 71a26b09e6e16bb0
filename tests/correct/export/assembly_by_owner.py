"""Assembly that selects rows by their image, sorts by score, and gives keypoints' probabilities."""

import torch
from detectron2.modeling.roi_heads.keypoint_head import keypoint_rcnn_inference
from detectron2.structures import Boxes, Instances, RotatedBoxes


def assemble_outputs(image_sizes, outputs, force_mask_on):
    counts = outputs.get("batch_splits", torch.tensor([len(outputs["score_nms"])]))
    owner = torch.repeat_interleave(counts.long())
    order = outputs["score_nms"].argsort(descending=True)
    results = []
    for index, size in enumerate(image_sizes):
        rows = order[owner[order] == index]
        own = {name: value[rows] for name, value in outputs.items() if name != "batch_splits"}
        results.append(_instances(size, own, force_mask_on))
    return results


def _instances(size, own, force_mask_on):
    kind = Boxes if own["bbox_nms"].shape[1] == 4 else RotatedBoxes
    found = Instances(size, pred_boxes=kind(own["bbox_nms"]), scores=own["score_nms"])
    found.pred_classes = own["class_nms"].int()
    if (masks := own.get("mask_fcn_probs")) is not None:
        channel = found.pred_classes.long().clamp(max=masks.shape[1] - 1)
        found.pred_masks = masks.take_along_dim(channel.view(-1, 1, 1, 1), dim=1)
    elif force_mask_on:
        found.pred_masks = torch.zeros(len(found), 1, 0, 0, dtype=torch.uint8)
    if "keypoints_out" in own:
        found.pred_keypoints = own["keypoints_out"][:, [0, 1, 3]].permute(0, 2, 1)
    elif "kps_score" in own:
        keypoint_rcnn_inference(own["kps_score"], [found])
    return found
