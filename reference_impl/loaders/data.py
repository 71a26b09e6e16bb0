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
from pipecert.reference_impl.labels import Key, LabelSpace, MergedNamesWarning, build_label_space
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
from pipecert.reference_impl.samplers import EvalSampler
from pipecert.reference_impl.suggestions import unknown_name
from pipecert.reference_impl.weights import compute_repeat_factors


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
        settings, parts = self.settings, self._training
        factors = np.ones(sum(len(part.rows) for part in parts))
        if settings.sampler in ("RepeatFactorTrainingSampler", "WeightedCategoryTrainingSampler"):
            factors[:] = compute_repeat_factors(
                [part.classes_only() for part in parts],
                settings.repeat_threshold,
                frequency_scope="dataset" if "Weighted" in settings.sampler else "pooled",
            )
            factors **= 1 if settings.repeat_sqrt else 2
        weights = [settings.weight_of(name) for name in settings.train]
        factors *= np.repeat(weights, [len(part.rows) for part in parts])
        return None if np.ptp(factors) == 0 else factors.tolist()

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
        names, ids = self._source(name).names, {}
        for id_, label in self._test_labels(name).items():
            if label not in ids or names[id_] == self._space.names[label]:
                ids[label] = id_
        return [ids.get(label) for label in range(len(self._space.names))]

    @cached_property
    def _seed(self) -> int:
        return int(comm.shared_random_seed()) if self.settings.seed is None else self.settings.seed

    @cached_property
    def _space(self) -> LabelSpace:
        settings = self.settings
        if not (names := settings.train or settings.test):
            raise ConfigError(f"{setting('train')} lists no dataset")
        space = self._label_space(names, settings.train_categories or None)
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
        """A class gets the label of the training class that it would merge with, or be named as."""
        space, trained = self._space, self.settings.train or self.settings.test
        joint = self._label_space([*trained, name], None)
        labels = {
            place: space.names.index(each)
            for place, each in enumerate(joint.names)
            if each in space.names
        }
        for to_joint, to_label in zip(joint.to_label, space.to_label, strict=False):
            labels.update({to_joint[id_]: label for id_, label in to_label.items()})
        if self.settings.merges_by == "id" and joint.merged_names != space.merged_names:
            for sentence in set(joint.merge_warnings()) - set(space.merge_warnings()):
                warnings.warn(f"in {name!r}, {sentence}", MergedNamesWarning, stacklevel=3)
        wanted = self.settings.test_categories or space.names
        found = {id_: labels[place] for id_, place in joint.to_label[-1].items() if place in labels}
        return {id_: label for id_, label in found.items() if space.names[label] in wanted}

    def _label_space(self, datasets: Sequence[str], keep: Sequence[str] | None) -> LabelSpace:
        settings = self.settings
        whitelists: list[list[Key] | None] = []
        maps = []
        for name in datasets:
            listed, mapping = settings.whitelists.get(name), settings.category_maps.get(name, {})
            keys = [self._keys(name, key, "whitelists") for key in listed or ()]
            whitelists.append(None if listed is None else [key for some in keys for key in some])
            maps.append(
                {
                    key: self._target(target, [name, *datasets])
                    for given, target in mapping.items()
                    for key in self._keys(name, given, "category_maps")
                }
            )
        return build_label_space(
            [[{"id": i, "name": n} for i, n in self._source(d).names.items()] for d in datasets],
            merge_key=settings.merges_by,
            whitelists=whitelists,
            category_maps=maps,
            keep=keep,
        )

    def _keys(self, dataset: str, given: Key, field: str) -> list[Key]:
        """An id or a name, as what the classes are merged by."""
        names = self._source(dataset).names
        ids = [given] if given in names else [id_ for id_ in names if names[id_] == str(given)]
        if not ids:
            known = names.values() if isinstance(given, str) else map(str, names)
            problem = unknown_name("category", str(given), known)
            raise ConfigError(f"{setting(field)}, for {dataset!r}: {problem}")
        return ids if self.settings.merges_by == "id" else [names[id_] for id_ in ids]

    def _target(self, target: Key, datasets: Sequence[str]) -> Key:
        if isinstance(target, str):
            return target
        for dataset in datasets:
            if target in (names := self._source(dataset).names):
                return target if self.settings.merges_by == "id" else names[target]
        raise ConfigError(
            f"{setting('category_maps')}, for {datasets[0]!r}: no dataset has the category id "
            f"{target}; to make a new class, give its name"
        )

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
