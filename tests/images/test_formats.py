"""Each framework's batch is read as the same Samples."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from pipecert import Sample, Traits
from pipecert.harness.checks.violations import Violation
from pipecert.harness.images.formats import read_batch

IMAGES = torch.rand(2, 3, 20, 40)
BOX, FRACTIONS = torch.tensor([[4.0, 2, 12, 8]]), torch.tensor([[0.2, 0.25, 0.2, 0.3]])
OF_HALF, LABELS = FRACTIONS * torch.tensor([2, 1, 2, 1]), torch.tensor([5])
IS_REAL = (torch.arange(40) < 20).expand(2, 20, 40)
MAPS = torch.full((2, 20, 40), 5)


def transformers(**target):
    labels = [{"class_labels": LABELS, **target}] * 2
    return {"pixel_values": IMAGES, "pixel_mask": IS_REAL.long(), "labels": labels}


def ultralytics(**changes):
    targets = {"cls": torch.full((2, 1), 5.0), "bboxes": FRACTIONS.repeat(2, 1)}
    return {"img": (IMAGES * 255).byte(), "batch_idx": torch.arange(2.0), **targets, **changes}


def torchvision(images=IMAGES, **changes):
    return list(images), [{"boxes": BOX, "labels": LABELS, **changes}] * 2


INSTANCES = SimpleNamespace(gt_instances=SimpleNamespace(bboxes=BOX, labels=LABELS))
NESTED = SimpleNamespace(tensors=IMAGES, mask=~IS_REAL)
DETECTION = {
    "pipecert": [Sample(image, BOX, [5]) for image in IMAGES],
    "torchvision": torchvision(),
    "torchvision, in pairs": list(zip(*torchvision(), strict=True)),
    "transformers": transformers(boxes=FRACTIONS),
    "transformers, padded later": transformers(boxes=OF_HALF, size=torch.tensor([20, 20])),
    "ultralytics": ultralytics(),
    "mmdet": {"inputs": list(IMAGES), "data_samples": [INSTANCES] * 2},
    "detr": (NESTED, [{"boxes": OF_HALF, "labels": LABELS}] * 2),
}


@pytest.mark.parametrize("name", DETECTION)
def test_boxes_come_out_in_pixels(name):
    _, sample = read_batch(DETECTION[name], Traits())
    assert (sample.format, sample.objection) == (name.partition(",")[0], None)
    assert (sample.image.shape, sample.labels.tolist()) == ((3, 20, 40), [5])
    np.testing.assert_allclose(sample.boxes, BOX, atol=1e-4)


@pytest.mark.parametrize(
    ("batch", "field", "shape"),
    [
        ([IMAGES, torch.tensor([5, 5])], "label", ()),
        ([(image, 5) for image in IMAGES], "label", ()),
        ((IMAGES, torch.full((2, 7), 5.0)), "label", (7,)),
        ({"pixel_values": IMAGES, "labels": torch.tensor([5, 5])}, "label", ()),
        ({"image": IMAGES, "label": torch.tensor([5, 5]), "path": ["a", "b"]}, "label", ()),
        ({"image": IMAGES, "mask": MAPS, "index": torch.arange(2)}, "class_map", (20, 40)),
        ((IMAGES, MAPS), "class_map", (20, 40)),
        (list(zip(IMAGES, MAPS[:, None], strict=True)), "class_map", (20, 40)),
        ({"pixel_values": IMAGES, "labels": MAPS}, "class_map", (20, 40)),
    ],
)
def test_labels_and_class_maps_are_told_apart(batch, field, shape):
    _, sample = read_batch(batch, Traits())
    np.testing.assert_array_equal(getattr(sample, field), np.full(shape, 5), strict=False)
    assert getattr(sample, field).shape == shape


def test_ultralytics_numbered_masks_become_one_for_each_object():
    numbers = torch.zeros(2, 5, 10)
    numbers[1, 0, 0], numbers[1, 4, 9] = 1, 2
    empty, both = read_batch(ultralytics(batch_idx=torch.ones(2), masks=numbers), Traits())
    assert empty.masks == []
    assert np.argwhere(both.bitmap(1, 40, 20))[[0, -1]].tolist() == [[16, 36], [19, 39]]


@pytest.mark.parametrize(
    ("batch", "words"),
    [
        (torchvision(labels=LABELS * 0), "background"),
        (torchvision(labels=LABELS.int()), "int64"),
        (torchvision(boxes=torch.tensor([]), labels=LABELS[:0]), "(0, 4)"),
        (torchvision(IMAGES.byte()), "floats in 0..1"),
        (ultralytics(img=IMAGES), "divides it by 255"),
        (transformers(boxes=FRACTIONS, class_labels=LABELS - 6), "from 0"),
    ],
)
def test_a_framework_objects_to_what_it_would_misread(batch, words):
    assert words in read_batch(batch, Traits())[0].objection[1]


@pytest.mark.parametrize(
    ("batch", "traits", "words"),
    [
        ({"x": IMAGES, "y": [BOX, BOX]}, Traits(), "no known format"),
        ({"image": IMAGES, "labels": LABELS, "boxes": [BOX] * 2}, Traits(), "no known"),
        ({"x": IMAGES, "y": [BOX, BOX]}, Traits(batch_format="mmdet"), "not in the format 'mmdet'"),
        ({"img": IMAGES, "cls": LABELS, "bboxes": [BOX, BOX]}, Traits(), "KeyError: 'batch_idx'"),
    ],
)
def test_an_unknown_batch_is_shown(batch, traits, words):
    with pytest.raises(Violation, match=words) as caught:
        read_batch(batch, traits)
    assert "Tensor(2, 3, 20, 40)" in caught.value.actual
    assert "list[2 x Tensor(1, 4)]" in caught.value.actual
    assert "pipecert.Sample(" in caught.value.cause
