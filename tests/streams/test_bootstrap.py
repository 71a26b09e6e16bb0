"""Predictions become ground truth that real models train on."""

import copy
import itertools

import pytest
import torch
from detectron2.structures import Boxes, Instances

from pipecert.harness.models.tiny import tiny_model, training_step
from pipecert.reference_impl.bootstrap import BootstrapLoader, ConfidentPoints, UniformPoints, masks
from pipecert.reference_impl.mixing import MixedLoader
from pipecert.reference_impl.qat import prepare_qat
from pipecert.reference_impl.video import Video, VideoKeyframes
from tests.streams.files import write_video


class ThreeObjects(torch.nn.Module):
    def forward(self, inputs):
        return [
            {
                "instances": Instances(
                    (item["height"], item["width"]),
                    pred_boxes=Boxes(torch.tensor([[0.0, 0, 2, 2], [1, 1, 3, 3], [2, 2, 4, 4]])),
                    pred_classes=torch.tensor([0, 1, 2]),
                    scores=torch.tensor([0.9, 0.85, 0.1]),
                )
            }
            for item in inputs
        ]


def blank(count=1, **extra):
    return [{"image": torch.zeros(3, 8, 8), "number": index, **extra} for index in range(count)]


def first_truth(images, **options):
    [[item]] = BootstrapLoader(ThreeObjects(), images, 1, **options)
    return item["instances"]


@pytest.mark.parametrize("quantized", [False, True])
def test_a_model_trains_on_its_own_video_labels_and_is_left_as_found(tmp_path, quantized):
    model = tiny_model("GeneralizedRCNN", 3, masks=True, keypoints=True, min_score=0)
    model = prepare_qat(model) if quantized else model
    model.backbone.stem.eval()
    modes = [module.training for module in model.modules()]
    state = copy.deepcopy(model.state_dict())
    frames = VideoKeyframes([Video(write_video(tmp_path / "a.mp4"), "bear")], "first_k", 3)
    batches = []
    for batch in BootstrapLoader(model, frames, 2, min_score=0, category_classes={"bear": 2}):
        assert [module.training for module in model.modules()] == modes
        assert torch.is_grad_enabled()
        batches.append(batch)
    assert [len(batch) for batch in batches] == [2, 1]
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    truth = batches[0][0]["instances"]
    assert set(truth.get_fields()) == {"gt_boxes", "gt_classes", "gt_masks", "gt_keypoints"}
    assert set(truth.gt_classes.tolist()) == {2}
    assert "loss_mask" in training_step(model, batches[0])


def test_classes_are_mapped_and_unmapped_ones_dropped():
    truth = first_truth(blank(), class_map={1: 0, 2: 5})
    assert truth.gt_classes.tolist() == [0]
    assert truth.gt_boxes.tensor.tolist() == [[1, 1, 3, 3]]
    assert list(BootstrapLoader(ThreeObjects(), blank(), 1, class_map={})) == []
    with pytest.raises(ValueError, match="unknown category 'bare'"):
        first_truth(blank(category="bare"), category_classes={"bear": 1})


def test_ground_truth_fits_the_pixels_and_not_the_original_size():
    assert first_truth(blank(height=80, width=80)).image_size == (8, 8)


def test_targets_are_added_and_removed():
    truth = first_truth(blank(), targets={"gt_weights": lambda p: p.scores, "gt_boxes": None})
    assert set(truth.get_fields()) == {"gt_classes", "gt_weights"}
    assert truth.gt_weights.tolist() == pytest.approx([0.9, 0.85])
    with pytest.raises(ValueError, match="gt_odd gave 1 values for 2"):
        first_truth(blank(), targets={"gt_odd": lambda p: [0]})


def test_each_pass_in_a_mix_is_shuffled_anew():
    loader = BootstrapLoader(ThreeObjects(), blank(9), 2, shuffle_buffer=4, drop_last=True)
    first, second = (
        [item["number"] for item in batch]
        for batch in itertools.islice(MixedLoader([loader], [1], 8), 2)
    )
    assert len(set(first)) == len(set(second)) == 8
    assert first != second


@pytest.mark.parametrize(
    "options",
    [
        {"inference_batch_size": 0},
        {"min_score": float("nan")},
        {"class_map": {"1": 0}},
        {"class_map": {1: -1}},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        first_truth(blank(), **options)


def test_a_batch_in_place_of_an_image_is_refused():
    with pytest.raises(TypeError, match="batch_size=None"):
        first_truth([torch.zeros(1, 3, 8, 8)])


def dense():
    """A 4 x 6 grid over a box. Class 1 has the top three rows, and class 3 one cell."""
    labels = torch.zeros(1, 4, 6, dtype=torch.int64)
    labels[0, :3], labels[0, 3, 5] = 1, 3
    cell = torch.arange(24.0).reshape(1, 4, 6)
    box = Boxes(torch.tensor([[10.0, 20, 22, 36]]))
    return Instances((40, 40), pred_boxes=box, labels=labels, cell=cell, values=cell[:, None])


def test_masks_over_boxes_are_pasted():
    predictions = dense()
    predictions.pred_masks = torch.ones(1, 1, 7, 7)
    assert masks(predictions).get_bounding_boxes().tensor.tolist() == [[10, 20, 22, 36]]


def cells_drawn(sampler):
    return {int(cell) for _ in range(100) for cell in sampler(dense())[0, :2, 3]}


def test_uniform_points_lie_on_their_class():
    sampler = UniformPoints("labels", 3, 2, values="values")
    [points] = sampler(dense()).tolist()
    assert points[2:] == [[21, 34, 3, 23]] + [[0, 0, 0, 0]] * 3
    assert points[0] != points[1]
    for x, y, label, cell in points[:2]:
        assert (x, y, label) == (11 + 2 * (cell % 6), 22 + 4 * (cell // 6), 1)
    assert cells_drawn(sampler) == set(range(18))


def test_scores_serve_as_labels():
    def scores(predictions):
        return torch.nn.functional.one_hot(predictions.labels).permute(0, 3, 1, 2).float()

    assert UniformPoints(scores, 3)(dense()).equal(UniformPoints("labels", 3)(dense()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, range(16, 18)),
        ({"lower_is_better": True}, range(2)),
        ({"search_proportion": 0.5}, range(9, 18)),
        ({"search_count_multiplier": 2.5}, range(13, 18)),
    ],
)
def test_confident_points_come_from_the_best(options, expected):
    sampler = ConfidentPoints("labels", 3, 2, confidence="cell", values="values", **options)
    assert cells_drawn(sampler) == set(expected)


@pytest.mark.parametrize(
    ("sampler", "says"),
    [
        (UniformPoints("lables", 3), "Did you mean 'labels'"),
        (UniformPoints("labels", 2), "class 3"),
        (UniformPoints("cell", 3), "integers"),
        (UniformPoints("labels", 3, values="cell"), "values must be"),
        (ConfidentPoints("labels", 3, confidence="values"), "confidence must be"),
    ],
)
def test_dense_outputs_of_the_wrong_form(sampler, says):
    with pytest.raises(ValueError, match=says):
        sampler(dense())
