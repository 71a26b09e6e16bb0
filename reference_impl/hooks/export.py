"""Hooks for export."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detectron2.structures import Instances
    from torch import Tensor, nn

    from pipecert.reference_impl.export import ExportedModel


def to_export_inputs(
    batch: Sequence[Mapping[str, Any]], size_divisibility: int, workdir: Path | None = None
) -> tuple[Tensor, Tensor]:
    """The padded NCHW tensor, and `im_info`."""
    from pipecert.reference_impl import export

    return export.to_export_inputs(batch, size_divisibility)


def assemble_outputs(
    image_sizes: Sequence[Sequence[int]],
    outputs: Mapping[str, Tensor],
    force_mask_on: bool = False,
    workdir: Path | None = None,
) -> list[Instances]:
    """One `Instances` per image, from tensors with Caffe2's names."""
    from pipecert.reference_impl import export

    return export.assemble_outputs(image_sizes, outputs, force_mask_on)


def export_model(
    model: nn.Module, example_batch: Sequence[Mapping[str, Any]], workdir: Path | None = None
) -> ExportedModel:
    """`model`, written to a TorchScript file and loaded from it again."""
    from pipecert.reference_impl import export

    with tempfile.TemporaryDirectory(dir=workdir) as folder:
        export.save_exported(model, example_batch, Path(folder, "model.ts"))
        return export.load_exported(Path(folder, "model.ts"))
