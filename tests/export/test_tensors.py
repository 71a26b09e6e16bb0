"""The reference's inputs and assembled outputs, beside detectron2's own and on bad input."""

import pytest
import torch
from detectron2.modeling.roi_heads.keypoint_head import keypoint_rcnn_inference
from detectron2.structures import Boxes, ImageList, Instances

from pipecert.reference_impl.export import assemble_outputs, rescale_outputs, to_export_inputs


def image(*shape):
    return {"image": torch.arange(1.0, 1 + torch.Size(shape).numel()).view(shape)}


def outputs(**changes):
    boxes = torch.tensor([[2.0, 4, 12, 18], [1, 1, 9, 7]])
    given = {"bbox_nms": boxes, "score_nms": torch.tensor([0.9, 0.4]), "class_nms": torch.ones(2)}
    return {**given, **changes}


@pytest.mark.parametrize("step", [0, 1, 4, 32])
def test_inputs_are_padded_as_by_detectron2(step):
    batch = [{**image(3, 8, 5), "height": 20}, image(3, 2, 9)]
    data, im_info = to_export_inputs(batch, step)
    assert torch.equal(data, ImageList.from_tensors([x["image"] for x in batch], step).tensor)
    assert im_info.tolist() == [[8, 5, 2.5], [2, 9, 1]]


def test_padded_size_is_used_whatever_the_images():
    data, im_info = to_export_inputs([image(1, 3, 8)], 4, padded_size=(12, 8))
    assert data.shape == (1, 1, 12, 8)
    assert im_info.tolist() == [[3, 8, 1]]


@pytest.mark.parametrize(
    ("batch", "settings", "says"),
    [
        ([], {}, "one or more"),
        (image(3, 2, 2), {}, "must be a list"),
        ([{"file_name": "a.png"}], {}, "input 0 needs a tensor"),
        ([image(2, 2)], {}, "must be CHW"),
        ([image(3, 0, 2)], {}, "not empty"),
        ([image(3, 2, 2), image(1, 2, 2)], {}, "image 1 has 1 channels"),
        ([image(3, 2, 2)], {"size_divisibility": -1}, "negative"),
        ([image(3, 2, 9)], {"padded_size": (8, 8)}, "too small"),
        ([image(3, 2, 2)], {"padded_size": (8, 6), "size_divisibility": 4}, "not a multiple"),
    ],
)
def test_bad_batches_are_refused(batch, settings, says):
    with pytest.raises((TypeError, ValueError), match=says):
        to_export_inputs(batch, **settings)


def test_heatmaps_are_decoded_as_by_detectron2():
    heatmaps = torch.randn(2, 5, 6, 6, generator=torch.Generator().manual_seed(0))
    expected = Instances((20, 20), pred_boxes=Boxes(outputs()["bbox_nms"]))
    keypoint_rcnn_inference(heatmaps, [expected])
    (found,) = assemble_outputs([(20, 20)], outputs(kps_score=heatmaps))
    assert torch.equal(found.pred_keypoints, expected.pred_keypoints)


def test_arrays_are_taken_and_decoded_keypoints_win():
    points = torch.arange(24.0).view(2, 4, 3)
    given = outputs(keypoints_out=points, kps_score=torch.zeros(2, 3, 4, 4))
    (found,) = assemble_outputs([(20, 20)], {name: x.numpy() for name, x in given.items()})
    assert found.pred_keypoints[1, 2].tolist() == [14, 17, 20]


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"score_nms": None}, "lack score_nms"),
        ({"bbox_nms": torch.zeros(2, 6)}, "bbox_nms must be"),
        ({"score_nms": torch.zeros(2, 1)}, "score_nms must be"),
        ({"score_nms": torch.zeros(3)}, "score_nms has 3 rows"),
        ({"class_nms": torch.tensor([0.5, 1])}, "not 0.5"),
        ({"class_nms": torch.tensor([-1, 1])}, "not -1"),
        ({"class_nms": torch.tensor([0, 2]), "mask_fcn_probs": torch.zeros(2, 2, 3, 3)}, "no mask"),
        ({"keypoints_out": torch.zeros(2, 17, 4)}, "keypoints_out must be"),
        ({"batch_splits": torch.tensor([1])}, "does not divide 2 detections"),
        ({"batch_splits": torch.tensor([1, 1])}, "among 1 images"),
        ({"bbox_nms": torch.ones(2, 5), "kps_score": torch.zeros(2, 1, 4, 4)}, "rotated"),
    ],
)
def test_bad_outputs_are_refused(changes, says):
    with pytest.raises(ValueError, match=says):
        assemble_outputs([(20, 20)], outputs(**changes))


def test_several_images_need_batch_splits():
    with pytest.raises(ValueError, match="batch_splits is needed"):
        assemble_outputs([(20, 20)] * 2, outputs())


def test_rescaling_moves_every_part_and_changes_nothing_given():
    given = outputs(keypoints_out=torch.ones(2, 4, 1), mask_fcn_probs=torch.ones(2, 1, 4, 4))
    results = assemble_outputs([(20, 20)], given)
    found = rescale_outputs(results, [{"height": 40, "width": 60}])[0]["instances"]
    assert found.image_size == (40, 60)
    assert found.pred_boxes.tensor[0].tolist() == [6, 8, 36, 36]
    assert found.pred_keypoints[0, 0].tolist() == [3, 2, 1]
    assert found.pred_masks[0, 20, 7:35].all() and not found.pred_masks[0, :8].any()
    assert torch.equal(given["bbox_nms"], outputs()["bbox_nms"])
    assert results[0].pred_keypoints.eq(1).all()


def test_forced_masks_and_rotated_boxes_can_be_rescaled():
    original = [{"height": 40, "width": 40}]
    forced = assemble_outputs([(20, 20)], outputs(), force_mask_on=True)
    masks = rescale_outputs(forced, original)[0]["instances"].pred_masks
    assert masks.shape == (2, 40, 40) and not masks.any()
    rotated = assemble_outputs([(20, 20)], outputs(bbox_nms=torch.tensor([[9.0, 8, 4, 2, 30]] * 2)))
    boxes = rescale_outputs(rotated, original)[0]["instances"].pred_boxes
    assert boxes.tensor[0].tolist() == pytest.approx([18, 16, 8, 4, 30])
