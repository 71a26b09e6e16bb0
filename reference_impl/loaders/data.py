"""Train and test loaders over several datasets that share one label space."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from detectron2.data import MetadataCatalog, detection_utils
from detectron2.utils import comm

from pipecert.reference_impl.coco.files import StrPath
from pipecert.reference_impl.config import ConfigError, DataSettings, setting
from pipecert.reference_impl.labels import Key, LabelSpace, MergedNamesWarning
from pipecert.reference_impl.loaders.batches import (
    Batch,
    Mapper,
    Record,
    batch_size_per_rank,
    eval_batches,
    train_batches,
)
from pipecert.reference_impl.loaders.proposals import Proposals
from pipecert.reference_impl.loaders.selections import Records, Selection
from pipecert.reference_impl.loaders.sources import CocoFile, Source, from_catalog
from pipecert.reference_impl.mapper import COCO_KEYPOINT_FLIP, DetectionMapper
from pipecert.reference_impl.plan import LabelPlan, draw_weights
from pipecert.reference_impl.samplers import EvalSampler
from pipecert.reference_impl.suggestions import unknown_name


class DetectionData:
    """The datasets that `settings` name, each read once and only when it is needed.

    A name is looked up in `files`, as `name: (json_file, image_root)`, and else in detectron2's
    catalog. The catalog's records and classes are never changed.
    """

    def __init__(
        self, settings: DataSettings, files: Mapping[str, tuple[StrPath, StrPath]] | None = None
    ) -> None:
        self.settings = settings
        self._files = dict(files or {})
        self._sources: dict[str, Source] = {}
        self._plan = LabelPlan(settings, self._names_of)
        for note in settings.unused():
            warnings.warn(note, stacklevel=2)

    @property
    def classes(self) -> list[str]:
        """The name of each label, for training and for testing."""
        return list(self._space.names)

    def train_records(self) -> Sequence[Record]:
        """The images that are trained on, dataset after dataset."""
        return Records(self._training)

    def train_weights(self) -> list[float] | None:
        """How often each of `train_records` is drawn, up to scale. None if all alike."""
        sizes = [len(part.rows) for part in self._training]
        weights = draw_weights(self.settings, sizes, [p.classes_only() for p in self._training])
        return None if min(weights) == max(weights) else weights

    def train_loader(
        self,
        mapper: Mapper,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        start: int = 0,
    ) -> Iterable[Batch]:
        """Endless batches for this rank. To resume, pass the number of steps done as `start`."""
        settings = self.settings
        # Before the slow reading, and on every rank alike.
        ranks = EvalSampler(0, rank=rank, world_size=world_size).world_size
        batch_size_per_rank(settings.batch_size, ranks)
        return train_batches(
            self.train_records(),
            mapper,
            batch_size=settings.batch_size,
            weights=self.train_weights(),
            workers=settings.workers,
            rank=rank,
            world_size=world_size,
            seed=self._seed,
            group_by_aspect=settings.group_by_aspect,
            start=start,
        )

    def test_records(self, name: str) -> Sequence[Record]:
        """Every image of a test set, with the training labels. Other classes are left out."""
        files, proposals = self.settings.test_proposals, None
        if files is not None:
            if name not in self.settings.test:
                problem = unknown_name("test dataset", name, self.settings.test)
                raise ConfigError(f"{setting('test_proposals')} has no file for the {problem}")
            proposals = Proposals(files[self.settings.test.index(name)])
        source = self._source(name)
        return Records([Selection(source, self._test_labels(name), range(len(source)), proposals)])

    def test_loader(
        self,
        name: str,
        mapper: Mapper,
        *,
        batch_size: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> Iterable[Batch]:
        """This rank's share of a test set; without `distributed_inference`, all of it."""
        if not self.settings.distributed_inference:
            rank, world_size = 0, 1
        return eval_batches(
            self.test_records(name),
            mapper,
            batch_size=batch_size,
            workers=self.settings.workers,
            rank=rank,
            world_size=world_size,
        )

    def dataset_ids(self, name: str) -> list[Key | None]:
        """For each label, the category id under which a test set scores it, or None."""
        names, ids = self._names_of(name), {}
        for id_, label in self._test_labels(name).items():
            if label not in ids or names[id_] == self._space.names[label]:
                ids[label] = id_
        return [ids.get(label) for label in range(len(self._space.names))]

    @cached_property
    def _seed(self) -> int:
        return int(comm.shared_random_seed()) if self.settings.seed is None else self.settings.seed

    @cached_property
    def _space(self) -> LabelSpace:
        settings, space = self.settings, self._plan.space
        for sentence in space.merge_warnings() if settings.merges_by == "id" else ():
            warnings.warn(sentence, MergedNamesWarning, stacklevel=4)
        used = {label for to_label in space.to_label for label in to_label.values()}
        if absent := [name for label, name in enumerate(space.names) if label not in used]:
            warnings.warn(f"{setting('train_categories')}: no dataset has {absent}", stacklevel=4)
        return space

    @cached_property
    def _training(self) -> list[Selection]:
        settings, selections = self.settings, []
        if not settings.train:
            raise ConfigError(f"{setting('train')} lists no dataset")
        for index, name in enumerate(settings.train):
            source, files = self._source(name), settings.train_proposals
            proposals = None if files is None else Proposals(files[index])
            selection = Selection(
                source, self._space.to_label[index], range(len(source)), proposals
            )
            if "annotations" in source.record(0):  # As in detectron2: others have only `sem_seg`.
                selection = selection.filtered(settings.record_filter)
            if not selection.rows:
                raise ConfigError(
                    f"none of the {len(source)} images of the dataset {name!r} is left to train "
                    f"on; see its whitelist, {setting('train_categories')}, "
                    f"{setting('filter_empty')} and the mask, keypoint and DensePose switches"
                )
            for row in selection.rows if proposals else ():
                selection.record(row)  # A missing image must not wait until it is drawn.
            selections.append(selection)
        is_subset = settings.sampler == "RandomSubsetTrainingSampler"
        return self._subset(selections) if is_subset else selections

    def _subset(self, selections: list[Selection]) -> list[Selection]:
        sizes = [len(selection.rows) for selection in selections]
        count = int(sum(sizes) * self.settings.subset_ratio)
        if not count:
            raise ConfigError(f"{setting('subset_ratio')} leaves none of {sum(sizes)} images")
        chosen = np.random.default_rng(self._seed).permutation(sum(sizes)) < count
        return [
            Selection(s.source, s.to_label, np.asarray(s.rows)[part].tolist(), s.proposals)
            for s, part in zip(selections, np.split(chosen, np.cumsum(sizes)[:-1]), strict=True)
        ]

    def _test_labels(self, name: str) -> dict[Key, int]:
        labels, merges = self._plan.test_labels(name)
        for sentence in merges if self.settings.merges_by == "id" else ():
            warnings.warn(f"in {name!r}, {sentence}", MergedNamesWarning, stacklevel=3)
        return labels

    def _names_of(self, name: str) -> dict[Key, str]:
        return self._source(name).names

    def _source(self, name: str) -> Source:
        if name not in self._sources:
            source = CocoFile(*self._files[name]) if name in self._files else from_catalog(name)
            if not len(source):
                raise ConfigError(f"the dataset {name!r} is empty: it has no images")
            self._sources[name] = source
        return self._sources[name]


def build_train_loader(cfg: Any, mapper: Mapper | None = None) -> Iterable[Batch]:
    """In place of detectron2's `build_detection_train_loader(cfg)`."""
    data = DetectionData(DataSettings.from_config(cfg))
    if mapper is None:
        mapper = DetectionMapper.from_config(cfg, is_train=True, keypoint_flip=_keypoint_flip(cfg))
    return data.train_loader(mapper)


def build_test_loader(cfg: Any, name: str, mapper: Mapper | None = None) -> Iterable[Batch]:
    """In place of detectron2's `build_detection_test_loader(cfg, name)`."""
    data = DetectionData(DataSettings.from_config(cfg))
    return data.test_loader(name, mapper or DetectionMapper.from_config(cfg, is_train=False))


def _keypoint_flip(cfg: Any) -> Sequence[int]:
    names = [
        n for n in cfg.DATASETS.TRAIN if MetadataCatalog.get(n).get("keypoint_flip_map") is not None
    ]
    if not (cfg.MODEL.KEYPOINT_ON and names):
        return COCO_KEYPOINT_FLIP
    return list(detection_utils.create_keypoint_hflip_indices(names))
