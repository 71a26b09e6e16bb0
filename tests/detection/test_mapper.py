"""The reference mapper, beside detectron2's."""

import numpy as np
import pytest
import shapely
import torch
from detectron2.config import get_cfg
from detectron2.data import DatasetMapper
from detectron2.data import transforms as T
from msgspec.structs import replace
from PIL import Image

from pipecert.harness.images.cases import WIDE
from pipecert.reference_impl.mapper import COCO_KEYPOINT_FLIP, DetectionMapper, ImageError
from pipecert.reference_impl.mapper.targets import move_masks


@pytest.mark.parametrize("image_format", ["BGR", "RGB", "L"])
@pytest.mark.parametrize("rle", [False, True])
def test_outputs_equal_those_of_detectron2(tmp_path, image_format, rle):
    cfg = get_cfg()
    cfg.INPUT.FORMAT, cfg.INPUT.MASK_FORMAT = image_format, "bitmask" if rle else "polygon"
    cfg.INPUT.MIN_SIZE_TRAIN, cfg.INPUT.CROP.ENABLED = (64, 90), True
    cfg.INPUT.CROP.SIZE, cfg.MODEL.MASK_ON = [0.5, 0.5], True
    theirs = DatasetMapper(cfg, True, use_keypoint=True, keypoint_hflip_indices=COCO_KEYPOINT_FLIP)
    cfg.MODEL.KEYPOINT_ON = True
    ours = DetectionMapper.from_config(cfg, is_train=True)
    record = replace(WIDE, rle=rle, crowd=True).record(tmp_path)
    Image.open(record["file_name"]).convert("L").save(tmp_path / "labels.png")
    record["sem_seg_file_name"] = str(tmp_path / "labels.png")
    for seed in range(4):
        outputs = []
        for mapper in (ours, theirs):
            np.random.seed(seed)
            outputs.append(mapper(record))
        mine, other = outputs
        assert mine.keys() == other.keys()
        assert (mine["image"].int() - other["image"]).abs().max() <= 2 * (image_format == "L")
        assert torch.equal(mine["sem_seg"], other["sem_seg"])
        assert torch.equal(mine["instances"].gt_classes, other["instances"].gt_classes)
        for field in ["gt_boxes", "gt_keypoints", *["gt_masks"] * rle]:
            tensors = [output["instances"].get(field).tensor for output in outputs]
            torch.testing.assert_close(*tensors, atol=1e-3, rtol=0)


@pytest.mark.parametrize("mask_format", ["polygon", "bitmask"])
def test_objects_without_masks_or_keypoints_are_kept(tmp_path, mask_format):
    record = WIDE.record(tmp_path)
    del record["annotations"][0]["segmentation"], record["annotations"][0]["keypoints"]
    mapper = DetectionMapper(
        is_train=True,
        augmentations=[T.RandomFlip(1)],
        masks=True,
        mask_format=mask_format,
        keypoints=True,
        recompute_boxes=True,
    )
    instances = mapper(record)["instances"]
    assert instances.gt_masks.nonempty().tolist() == [False] + [True] * 11
    assert not instances.gt_keypoints.tensor[0].any()
    assert len(mapper({**record, "annotations": []})["instances"]) == 0


def test_errors_name_the_image(tmp_path):
    mapper = DetectionMapper(is_train=True, masks=True, keypoints=True, keypoint_flip=[1, 0])
    record = WIDE.record(tmp_path)
    with pytest.raises(ValueError, match=r"scene.*17 keypoints, but keypoint_flip has 2"):
        mapper(record)
    with pytest.raises(ValueError, match=r"scene.*MASK_FORMAT"):
        mapper(replace(WIDE, rle=True).record(tmp_path))
    with pytest.raises(ImageError, match=r"is 256x192, but its record says 192x256.*EXIF"):
        mapper({**record, "width": 192, "height": 256})
    (tmp_path / "text.jpg").write_text("not an image")
    with pytest.raises(ImageError, match=r"text\.jpg cannot be read"):
        mapper({**record, "file_name": tmp_path / "text.jpg"})


def test_detectron2_raises_on_an_empty_record_when_it_recomputes_boxes(tmp_path):
    """The limit that docs/frameworks.md describes."""
    options = {"image_format": "BGR", "use_instance_mask": True, "recompute_boxes": True}
    with pytest.raises(AttributeError, match="gt_masks"):
        DatasetMapper(True, augmentations=[], **options)(
            {**WIDE.record(tmp_path), "annotations": []}
        )


@pytest.mark.parametrize("is_tangled", [False, True])
def test_a_crop_leaves_of_a_polygon_what_detectron2_leaves(is_tangled):
    rng, crop = np.random.default_rng(0), T.CropTransform(20, 25, 50, 40)
    for _ in range(200):
        angles = rng.uniform(0, 2 * np.pi, 9)
        angles = angles if is_tangled else np.sort(angles)
        ring = rng.uniform(5, 40, (9, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
        points = ring + rng.uniform(10, 80, 2)
        moves = T.TransformList([crop])
        [ours] = move_masks([[points.ravel()]], "polygon", moves, (99, 99), (40, 50)).polygons
        ours, theirs = (
            shapely.union_all([shapely.Polygon(part.reshape(-1, 2)).buffer(0) for part in parts])
            for parts in (ours, crop.apply_polygons([points]))
        )
        assert ours.symmetric_difference(theirs).area < 0.01
