"""Follow one fetcher, in a worker or in the rank itself, and take notes on each of its batches."""

from __future__ import annotations

import operator
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset, get_worker_info

from . import contents, layout, structure, taps
from .draws import Draws
from .journal import guarded
from .patching import applied
from .taps import Visit

_IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".ppm", ".pgm")
_MEDIA = (*_IMAGES, ".wav", ".flac", ".mp3", ".ogg")
_NOT_DATA = re.compile(r"\.(py[ci]?|so|ttf|lock)(\.\d+)*$|^/(proc|sys|etc)/|^/dev/(?!shm/)|-info/")
_MEASURED_SAMPLES, _MEASURED_EVERY = 128, 32
_COMPARED_ROWS = 96
_MOST_SHARDS = 64
_SCALARS = (torch.Tensor, np.int64, np.int32)


class Witness:
    """The fetcher's own code runs as ever. This only looks on."""

    def __init__(self, fetcher: Any) -> None:
        taps.listen_for_files()
        self._dataset, self._is_batched = fetcher.dataset, not fetcher.auto_collation
        self._is_stream = hasattr(fetcher, "dataset_iter")
        self._datasets = structure.datasets_in(fetcher.dataset)
        self.paths = {id(dataset): path for path, dataset in self._datasets.items()}
        self._rows: dict[int, Any] = {}
        self._draws = Draws(fetcher.dataset, fetcher.collate_fn)
        self._patches = list(taps.patches_for(self._datasets.values()))
        self._depth = self._samples = self._shard = self._shards_opened = 0
        self._reads_ahead = self._reads_archives = False
        self._undelivered: list[Any] | None = []
        self._small_inputs: dict[int, Any] = {}
        self.visit = Visit()
        self.visits: list[Visit] = []
        self.notes: dict[str, Any] = {}

    @contextmanager
    def watching(self, fetcher: Any, index: Any) -> Iterator[None]:
        outer, collate = taps.active.witness, fetcher.collate_fn
        self.visit, self.visits, self.notes = Visit(), [], {}
        is_early = not self._draws.is_done
        fetcher.collate_fn = lambda data: self._collate(collate, data, index, is_early)
        if self._is_stream:
            stream, fetcher.dataset_iter = fetcher.dataset_iter, _Stream(fetcher.dataset_iter, self)
        taps.active.witness = self
        try:
            with (
                applied(self._patches),
                self._draws.following_seeds() if is_early else nullcontext(),
            ):
                yield
        finally:
            taps.active.witness, fetcher.collate_fn = outer, collate
            if self._is_stream:
                fetcher.dataset_iter = stream

    def making(self, make: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The outermost of these calls makes one sample."""
        is_outermost = not self._depth
        follows_draws = is_outermost and not self._draws.is_done
        if follows_draws:
            guarded(self._draws.begin)()
        known = len(self.visit.places)
        self._depth += 1
        try:
            item = make(*args, **kwargs)
        finally:
            self._depth -= 1
        if make is not next and len(self.visit.places) == known:
            self.visit.places.append(args[:2])
        if is_outermost:
            self.visits.append(self.visit)
            self.visit = Visit()
        if follows_draws:
            guarded(self._draws.end)()
        return item

    @guarded
    def opened(self, file: Any) -> None:
        path = os.fspath(file) if isinstance(file, (str, PurePath)) else ""
        is_media = path.lower().endswith(_MEDIA)
        if is_media or (path and not _NOT_DATA.search(path)):
            if self._is_stream and path.endswith(taps.ARCHIVES):
                self._reads_archives = True
            elif self.visit.files[-1:] != [path]:
                self.visit.files.append(path)
            if self._is_stream and not is_media:
                self._shard = _shard_hash(path)
                if self._shards_opened < _MOST_SHARDS:
                    self.notes.setdefault("shards", []).append(self._shard)
                if not self._shards_opened:
                    self.notes["listed_shards"] = structure.listed_beside(path, self._dataset)
                self._shards_opened += 1

    @guarded
    def transforming(self, value: Any) -> None:
        if (found := contents.contents_of(value)).main is not None:
            self.visit.untransformed.append(found)

    def _collate(self, collate: Callable[[Any], Any], data: Any, index: Any, is_early: bool) -> Any:
        taps.active.witness = None
        self._take_notes(data, index)
        if is_early:
            guarded(self._draws.begin)()
        batch = collate(data)
        if is_early:
            self._note_draws(batch)
        return batch

    @guarded
    def _note_draws(self, batch: Any) -> None:
        draws = self._draws
        if draws.end(counts=not self.visits):
            made = contents.contents_of(batch)
            members = contents.digest([self.notes["samples"]["content"]])
            is_float = getattr(made.main, "dtype", np.dtype(int)).kind == "f"
            self.notes["collated"] = {
                "members": members,
                "batch": made.content,
                "is_float": is_float,
            }
        if draws.starts:
            self.notes["draws"] = {"starts": draws.starts, "reseeded": sorted(draws.reseeded)}

    @guarded
    def _take_notes(self, data: Any, index: Any) -> None:
        samples, indices = self._samples_in(data, index)
        rows, paths, labels, measured = [], [], list[int](), None
        for sample, asked, visit in zip(samples, indices, self._visits_of(indices), strict=True):
            found = contents.contents_of(sample)
            dataset, position = self._place(visit, asked)
            origin, flags = self._origin(visit, found, dataset, position)
            flags |= layout.TWINNED * found.is_twinned
            flags |= layout.BARE_INDEX * (found.main is None and _is_bare_index(sample, position))
            key = _key(found.keys or None if self._is_stream else asked)
            shard = _shard_hash(found.url) if found.url else self._shard
            rows.append((key, position, origin, found.content, found.scalars, shard, flags))
            paths.append(self.paths.get(id(dataset)) if position >= 0 else None)
            labels += set(found.labels)
            if self._samples < _MEASURED_SAMPLES or self._samples % _MEASURED_EVERY == 0:
                sums = contents.measure(found.main)
                measured = contents.add_measures(measured, sums)
                self.notes["shape"] = list(getattr(found.main, "shape", ()))
                if self._samples < _MEASURED_SAMPLES and found.main is not None:
                    self.notes.setdefault("looks", []).append(contents.look(found.main, sums))
            self._samples += 1
        worker = get_worker_info()
        self.notes |= {
            "samples": np.array(rows, layout.SAMPLE),
            "paths": paths,
            "labels": Counter(labels),
        }
        self.notes |= {"measured": measured, "worker": worker.id if worker else 0}
        if self._samples - len(rows) < _COMPARED_ROWS and len(self._small_inputs) >= 8:
            self.notes["continuous"] = _has_continuous_column(list(self._small_inputs.values()))

    def _samples_in(self, data: Any, index: Any) -> tuple[list[Any], list[Any]]:
        is_many = isinstance(index, list) or getattr(index, "ndim", 0) == 1
        if self._is_stream:
            samples = contents.split_batch(data, None) if self._is_batched else list(data)
            return samples, [None] * len(samples)
        if self._is_batched and not is_many:
            return [data], [index]
        if not hasattr(index, "__len__"):  # A generator, which the fetcher has used up.
            return list(data), [None] * len(data)
        is_list = isinstance(data, list) and len(data) == len(index)
        samples = data if is_list else contents.split_batch(data, len(index))
        return samples if len(samples) == len(index) else [None] * len(index), list(index)

    def _visits_of(self, indices: list[Any]) -> list[Visit]:
        count, visits = len(indices), self.visits
        if self._is_stream:
            # Behind a buffer, what is read for a sample belongs to later ones.
            self._reads_ahead |= any(len(v.places) > 1 or len(v.files) > 2 for v in visits)
            if self._reads_archives:
                return self._by_transform(count)
        if len(visits) == count and not self._reads_ahead:
            return visits
        whole = visits[0] if len(visits) == 1 else self.visit
        if self._is_stream or len(visits) > 1:
            return [Visit() for _ in indices]
        dataset, asked = whole.places[0] if whole.places else (None, ())
        places = [(dataset, each) for each in asked] if isinstance(asked, list) else []
        lists: list[list[Any]] = [places, whole.files, whole.untransformed]
        return [Visit(*(e[i : i + 1] * (len(e) == count) for e in lists)) for i in range(count)]

    def _by_transform(self, count: int) -> list[Visit]:
        """Know a stream's samples by what went into its transform, unless a buffer follows that."""
        if self._undelivered is not None:
            inputs = self._undelivered + [u for visit in self.visits for u in visit.untransformed]
            # webdataset's `batched` reads one sample ahead.
            if 0 <= len(inputs) - count <= 1:
                self._undelivered = inputs[count:]
                return [Visit(untransformed=[each]) for each in inputs[:count]]
            self._undelivered = None
        return [Visit() for _ in range(count)]

    def _place(self, visit: Visit, asked: Any) -> tuple[Any, int]:
        dataset, index = visit.places[0] if visit.places else (self._dataset, asked)
        position = _position(index)
        while position >= 0 and type(dataset) is Subset and id(dataset.dataset) in self.paths:
            position = _position(dataset.indices[position])
            dataset = dataset.dataset
        return dataset, position if position < 1 << layout.POSITION_BITS else -1

    def _origin(
        self, visit: Visit, found: contents.Contents, dataset: Any, position: int
    ) -> tuple[int, int]:
        media = [path for path in (*found.keys, *visit.files) if path.lower().endswith(_MEDIA)]
        if len(media) > 1 and not found.keys:
            media = structure.listed_at(dataset, position, media) or media
        digests = [d for d in map(contents.file_digest, media[:1] or visit.files[:8]) if d]
        if digests:
            origin = digests[0] if len(digests) == 1 else contents.digest(digests)
            return origin, layout.FROM_FILE | self._distinction(found)
        if id(dataset) not in self._rows:
            self._rows[id(dataset)] = (
                structure.stored_rows(dataset),
                *structure.chosen_rows(dataset),
            )
        rows, table, chosen = self._rows[id(dataset)]
        if rows is not None and 0 <= position < len(rows):
            stored = contents.contents_of(rows[position])
        elif visit.untransformed:
            stored = visit.untransformed[0]
        elif 0 <= position < len(chosen):
            stored = contents.contents_of(table[int(chosen[position])])
        else:
            return 0, self._distinction(found)
        return stored.content, self._distinction(stored)

    def _distinction(self, found: contents.Contents) -> int:
        if flags := contents.distinction(found.main):
            return flags
        if self._samples < _COMPARED_ROWS and getattr(found.main, "size", 99) <= 64:
            self._small_inputs[found.content] = found.main.flatten()
        return 0


class _Stream:
    def __init__(self, stream: Iterator[Any], witness: Witness) -> None:
        self._stream, self._witness = stream, witness

    def __next__(self) -> Any:
        return self._witness.making(next, self._stream)


def _shard_hash(path: str) -> int:
    return contents.digest([path]) % 0xFFFF + 1


def _position(index: Any) -> int:
    try:
        return max(operator.index(index), -1)
    except TypeError:
        return -1


def _is_bare_index(sample: Any, position: int) -> bool:
    is_number = type(sample) is int or (type(sample) in _SCALARS and not sample.shape)
    return is_number and [leaf for _, leaf in contents.leaves(sample)] == [position]


def _key(index: Any) -> int:
    if index is None:
        return -1
    position = _position(index)
    if 0 <= position < 1 << 62:
        return position
    return contents.digest(leaf for _, leaf in contents.leaves(index)) >> 2 | 1 << 62


def _has_continuous_column(rows: list[Any]) -> bool:
    """Then even a short row cannot equal another by chance."""
    if len({row.shape for row in rows}) > 1 or rows[0].dtype.kind != "f":
        return False
    columns = np.stack(rows).T.tolist()
    return any(len({v for v in column if v % 1}) >= 0.95 * len(rows) for column in columns)
