"""Mapping labels back to a source's ids, and scoring."""

import copy
import json
import math
import random

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pipecert.harness.coco.building import showcase, sketch, sketches
from pipecert.reference_impl.evaluation import AnnotationIdZeroWarning, evaluate, to_dataset_ids
from pipecert.reference_impl.labels import build_label_space


def perfect(coco):
    return [{**a, "score": 1.0} for a in coco["annotations"] if not a["iscrowd"]]


def plain_pycocotools(coco, detections):
    truth = COCO()
    truth.dataset = copy.deepcopy(coco)
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(copy.deepcopy(detections)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return 100 * evaluation.stats


def test_labels_go_back_to_each_dataset():
    datasets = sketches({7: "cat", 0: "dog"}, {1: "car", 5: "cat"})
    assert to_dataset_ids([0, 1, 2], 0, datasets) == [0, 7, None]
    assert to_dataset_ids(np.array([0, 1, 2]), 1, datasets) == [None, 5, 1]


def test_a_label_space_with_maps_is_followed():
    datasets = sketches({1: "cat", 2: "dog"})
    space = build_label_space([datasets[0]["categories"]], whitelists=[["dog"]])
    assert to_dataset_ids([0], 0, datasets, label_space=space) == [2]


def test_the_annotated_one_of_two_namesakes_is_chosen():
    assert to_dataset_ids([0], 0, [sketch({0: "shark", 1: "shark"}, [[1]])]) == [1]


@pytest.mark.parametrize("label", [-1, 2])
def test_a_label_out_of_range_is_refused(label):
    with pytest.raises(ValueError, match=f"label {label} is not among the 2 classes"):
        to_dataset_ids([label], 0, sketches({1: "cat", 2: "dog"}))


@pytest.mark.parametrize("index", [-1, 1])
def test_a_dataset_out_of_range_is_refused(index):
    with pytest.raises(IndexError, match="dataset_index"):
        to_dataset_ids([0], index, sketches({1: "cat"}))


def test_scores_are_those_of_pycocotools(capsys):
    coco, rng = showcase(), random.Random(0)
    detections = [
        {**a, "bbox": [x + rng.uniform(0, 3) for x in a["bbox"]], "score": rng.choice([0.5, 0.9])}
        for a in coco["annotations"]
    ]
    before = copy.deepcopy((coco, detections))
    scores = evaluate(coco, detections)
    assert (coco, detections) == before
    assert capsys.readouterr().out == ""
    assert 0 < scores.ap < scores.ap50
    ours = [scores.ap, scores.ap50, scores.ap75, scores.by_area["small"]]
    assert ours == pytest.approx(plain_pycocotools(coco, detections)[:4])


@pytest.mark.parametrize("task", ["bbox", "segm", "keypoints"])
def test_perfect_predictions_score_100(task):
    coco = sketch({2**63 + 1: "cat", 0: "dog"}, forms=["keypoints"])
    before = copy.deepcopy(coco)
    scores = evaluate(coco, perfect(coco), task=task)
    assert (scores.ap, scores.by_category) == (100, {0: 100, 2**63 + 1: 100})
    assert coco == before


def test_the_annotation_id_zero_is_renumbered(shared_coco):
    coco = json.loads((shared_coco / "sharks/train/_annotations.coco.json").read_text())
    assert plain_pycocotools(coco, perfect(coco))[0] < 99
    with pytest.warns(AnnotationIdZeroWarning):
        assert evaluate(coco, perfect(coco)).ap == 100


def test_nothing_found_and_nothing_to_find():
    coco = sketch({1: "cat"})
    assert evaluate(coco, []).ap == 0
    assert evaluate(coco, [{**perfect(coco)[0], "category_id": None}]).ap == 0
    assert math.isnan(evaluate({**coco, "annotations": []}, perfect(coco)).ap)


def test_max_detections_limits_each_image():
    coco = sketch({1: "cat"}, [[1, 1]])
    assert evaluate(coco, perfect(coco), max_detections=1).ap == pytest.approx(50, abs=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"category_id": 0}, "Map labels back"), ({"image_id": 9}, "image_id 9")],
)
def test_a_detection_under_unknown_ids_is_refused(change, message):
    coco = sketch({1: "cat"})
    with pytest.raises(ValueError, match=message):
        evaluate(coco, [{**perfect(coco)[0], **change}])
