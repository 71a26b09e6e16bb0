"""A mapper in plain numpy, in small steps, so that a broken one can replace just one of them."""

import copy

import numpy as np
import torch
from detectron2.structures import BitMasks, Boxes, BoxMode, Instances, Keypoints
from PIL import Image, ImageOps
from pycocotools import mask as coco_masks

OTHER_SIDE = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]


def resized(array, width, height, resample=Image.BILINEAR):
    return np.asarray(Image.fromarray(array).resize((width, height), resample))


class Mapper:
    """Crops, resizes to another aspect ratio and flips. Masks are bitmaps throughout."""

    def __call__(self, record, is_train):
        record = self.own_copy(record)
        self.image = self.read(record["file_name"])
        self.load_targets(record.pop("annotations"), record["height"], record["width"])
        if is_train:
            self.augment()
            record["instances"] = self.instances()
        else:
            self.prepare_validation()
        return {**record, "image": self.tensor()}

    def own_copy(self, record):
        return copy.deepcopy(record)

    def read(self, path):
        return np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))

    def tensor(self):
        return torch.from_numpy(self.image[..., ::-1].transpose(2, 0, 1).copy())

    def load_targets(self, annotations, height, width):
        objects = [a for a in annotations if not a["iscrowd"]]
        self.boxes = np.array([self.corners(a) for a in objects], dtype=float).reshape(-1, 4)
        self.labels = np.array([a["category_id"] for a in objects], dtype=np.int64)
        self.masks = [self.bitmap(a["segmentation"], height, width) for a in objects]
        self.keypoints = np.array([a["keypoints"] for a in objects], dtype=float).reshape(-1, 17, 3)

    def corners(self, annotation):
        return BoxMode.convert(annotation["bbox"], annotation["bbox_mode"], BoxMode.XYXY_ABS)

    def bitmap(self, segmentation, height, width):
        if isinstance(segmentation, list):
            segmentation = coco_masks.merge(coco_masks.frPyObjects(segmentation, height, width))
        return coco_masks.decode(segmentation)

    def prepare_validation(self):
        self.image = resized(self.image, 128, 112)

    def augment(self):
        height, width = self.image.shape[:2]
        w, h = (max(1, int(side * np.random.uniform(0.65, 1))) for side in (width, height))
        self.crop(np.random.randint(width - w + 1), np.random.randint(height - h + 1), w, h)
        self.resize(*np.random.randint(110, 170, 2).tolist())
        if np.random.rand() < 0.5:
            self.flip()

    def crop(self, x, y, w, h):
        self.image = self.image[y : y + h, x : x + w]
        self.crop_boxes(x, y)
        self.crop_masks(x, y, w, h)
        self.crop_keypoints(x, y, w, h)

    def crop_boxes(self, x, y):
        self.boxes -= [x, y, x, y]

    def crop_masks(self, x, y, w, h):
        self.masks = [mask[y : y + h, x : x + w] for mask in self.masks]

    def crop_keypoints(self, x, y, w, h):
        xy = self.keypoints[..., :2]
        xy -= [x, y]
        self.keypoints[((xy < 0) | (xy > [w, h])).any(axis=-1)] = 0

    def resize(self, width, height):
        sx, sy = width / self.image.shape[1], height / self.image.shape[0]
        self.image = resized(self.image, width, height)
        self.scale_boxes(sx, sy)
        self.resize_masks(width, height)
        self.scale_keypoints(sx, sy)

    def scale_boxes(self, sx, sy):
        self.boxes *= [sx, sy, sx, sy]

    def resize_masks(self, width, height):
        self.masks = [resized(mask, width, height, Image.NEAREST) for mask in self.masks]

    def scale_keypoints(self, sx, sy):
        self.keypoints[..., :2] *= [sx, sy]

    def flip(self):
        self.image = self.image[:, ::-1]
        self.flip_boxes(self.image.shape[1])
        self.flip_masks()
        self.flip_keypoints(self.image.shape[1])
        self.swap_sides()

    def flip_boxes(self, width):
        self.boxes[:, [0, 2]] = width - self.boxes[:, [2, 0]]

    def flip_masks(self):
        self.masks = [mask[:, ::-1] for mask in self.masks]

    def flip_keypoints(self, width):
        self.keypoints[..., 0] = width - 1 - self.keypoints[..., 0]  # Counted in whole pixels.

    def swap_sides(self):
        self.keypoints = self.keypoints[:, OTHER_SIDE]

    def flip_vertically(self):
        height = len(self.image)
        self.image = self.image[::-1]
        self.boxes[:, [1, 3]] = height - self.boxes[:, [3, 1]]
        self.masks = [mask[::-1] for mask in self.masks]
        self.keypoints[..., 1] = height - self.keypoints[..., 1]

    def kept(self, boxes):
        return np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > 1).all(axis=1))

    def select(self, name, values, kept):
        return values[kept]

    def instances(self):
        size = self.image.shape[:2]
        boxes = self.boxes.clip(0, size[::-1] * 2)
        kept = self.kept(boxes)
        masks = np.array(self.masks) if self.masks else np.zeros((0, *size))
        return Instances(
            size,
            gt_boxes=Boxes(torch.tensor(boxes[kept])),
            gt_classes=torch.tensor(self.select("labels", self.labels, kept)),
            gt_masks=BitMasks(self.select("masks", masks, kept)),
            gt_keypoints=Keypoints(self.select("keypoints", self.keypoints, kept)),
        )
