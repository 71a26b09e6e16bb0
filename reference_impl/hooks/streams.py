"""Hooks for shards, records, mixing, video and bootstrapping."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pipecert.reference_impl import frames, upsampling
from pipecert.reference_impl.mixing import MixedLoader
from pipecert.reference_impl.records import RecordFilter


def check_upsampling(
    is_train: bool,
    resampled: bool,
    factors: Sequence[float] | None,
    num_sources: int,
    workdir: Path | None = None,
) -> list[float] | None:
    """The factors that apply. Bad ones raise `ValueError`, but never in validation."""
    return upsampling.check_upsampling(is_train, resampled, factors, num_sources)


def make_shard_loader(
    sources: Sequence[Sequence[Path]],
    is_train: bool,
    resampled: bool,
    factors: Sequence[float] | None,
    workers: int,
    rank: int,
    world_size: int,
    seed: int,
    workdir: Path | None = None,
) -> Callable[[int], list[str]]:
    """A function from epoch to this rank's sample keys, through a `ShardDataset`."""
    import torch

    from pipecert.reference_impl.shards import ShardDataset

    dataset = ShardDataset(
        sources,
        is_train=is_train,
        resampled=resampled,
        factors=factors,
        rank=rank,
        world_size=world_size,
        seed=seed,
    )
    loader = torch.utils.data.DataLoader(
        dataset, batch_size=32, num_workers=workers, collate_fn=list, generator=torch.Generator()
    )

    def keys(epoch: int) -> list[str]:
        dataset.set_epoch(epoch)
        return [sample["__key__"] for batch in loader for sample in batch]

    return keys


def keep_record(
    record: Mapping[str, Any],
    min_keypoints: int = 0,
    mask_on: bool = False,
    densepose_on: bool = False,
    workdir: Path | None = None,
) -> bool:
    """Whether the image is trained on. See `RecordFilter`."""
    keep = RecordFilter(min_keypoints=min_keypoints, mask_on=mask_on, densepose_on=densepose_on)
    return keep(record)


def mix_loaders(
    loaders: Sequence[Iterable[Sequence[Any]]],
    ratios: Sequence[float],
    batch_size: int,
    seed: int,
    workdir: Path | None = None,
) -> Iterable[list[Any]]:
    """Endless batches in which each loader has its share. See `MixedLoader`."""
    return MixedLoader(loaders, ratios, batch_size, seed=seed)


def select_frames(
    timestamps: Iterable[int],
    strategy: str,
    k: int | None = None,
    seed: int = 0,
    workdir: Path | None = None,
) -> list[int]:
    """`min(k, n)` distinct timestamps in ascending order, or all of them."""
    return frames.select_frames(timestamps, strategy, k, seed)


def make_bootstrap_loader(
    model: Any,
    images: Sequence[Any],
    batch_size: int,
    inference_batch_size: int,
    min_score: float,
    workdir: Path | None = None,
) -> Iterable[list[dict[str, Any]]]:
    """Batches labelled by the model's own predictions. See `BootstrapLoader`."""
    from pipecert.reference_impl.bootstrap import BootstrapLoader

    return BootstrapLoader(
        model, images, batch_size, inference_batch_size=inference_batch_size, min_score=min_score
    )
