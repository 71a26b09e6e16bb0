"""Turn a detectron2 batch into the two tensors that an exported model takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

Batch = Sequence[Mapping[str, Any]]


def to_export_inputs(
    batch: Batch, size_divisibility: int = 0, *, padded_size: tuple[int, int] | None = None
) -> tuple[Tensor, Tensor]:
    """Return float32 `data` (NCHW) and `im_info`, whose rows are `[h, w, height / h]`.

    Zeros are added at the right and bottom, up to `padded_size` or else to the smallest
    multiple of `size_divisibility` that fits. As in detectron2, 0 means any size.
    """
    if size_divisibility < 0:
        raise ValueError(f"size_divisibility must not be negative, but is {size_divisibility}")
    images = _images_of(batch)
    step = max(size_divisibility, 1)
    height = -(-max(image.shape[1] for image in images) // step) * step
    width = -(-max(image.shape[2] for image in images) // step) * step
    if padded_size is not None:
        if padded_size[0] % step or padded_size[1] % step:
            raise ValueError(f"padded_size {padded_size} is not a multiple of {step}")
        if padded_size[0] < height or padded_size[1] < width:
            raise ValueError(f"padded_size {padded_size} is too small: {(height, width)} is needed")
        height, width = padded_size
    # Always float32: in the first image's dtype, a uint8 image would truncate the others.
    data = images[0].new_zeros((len(images), len(images[0]), height, width), dtype=torch.float32)
    rows = []
    for slot, image, item in zip(data, images, batch, strict=True):
        _, h, w = image.shape
        slot[:, :h, :w] = image
        rows.append([h, w, item.get("height", h) / h])
    return data, data.new_tensor(rows)


def _images_of(batch: Batch) -> list[Tensor]:
    if isinstance(batch, Mapping) or len(batch) == 0:
        raise ValueError("a batch must be a list of one or more model inputs")
    images: list[Tensor] = []
    for index, item in enumerate(batch):
        image = item.get("image")
        if not isinstance(image, Tensor):
            raise TypeError(f"input {index} needs a tensor as 'image', not {type(image).__name__}")
        if image.dim() != 3 or image.numel() == 0:
            raise ValueError(f"image {index} must be CHW and not empty: {tuple(image.shape)}")
        if images and len(image) != len(images[0]):
            raise ValueError(f"image {index} has {len(image)} channels, image 0 {len(images[0])}")
        images.append(image)
    return images
