"""A mobile export: one image, padded with black to a fixed size, of which the trunk is traced."""

import torch
from detectron2.structures import ImageList
from torch.nn.functional import pad

import pipecert

HEIGHT, WIDTH = 96, 128

traits = pipecert.Traits(padded_size=(HEIGHT, WIDTH))


def to_export_inputs(batch):
    sizes = [item["image"].shape[1:] for item in batch]
    pairs = list(zip(batch, sizes, strict=True))
    data = [pad(x["image"].double(), (0, WIDTH - w, 0, HEIGHT - h)) for x, (h, w) in pairs]
    return [torch.stack(data), torch.tensor([[h, w, x["height"] / h] for x, (h, w) in pairs])]


def export_model(model, example_batch, workdir):
    def preprocess(batch):
        if len(batch) > 1:
            raise NotImplementedError
        data, _ = to_export_inputs(batch)
        normalized = (data.float() - model.pixel_mean) / model.pixel_std
        return ImageList(normalized, [batch[0]["image"].shape[1:]])

    example = preprocess(example_batch).tensor
    torch.jit.trace(model.backbone, example, strict=False, check_trace=False).save(workdir / "a.ts")
    model.backbone, model.preprocess_image = torch.jit.load(workdir / "a.ts"), preprocess
    return lambda batch: model(batch)
