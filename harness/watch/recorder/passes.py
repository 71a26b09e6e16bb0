"""Describe a rank's loaders, and keep the tallies of each pass over one."""

from __future__ import annotations

import weakref
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from . import contents, layout, sites, structure
from .journal import Journal

_MOST_LOOKS = 512
_MOST_CLASSES = _MOST_COUNTED_ROWS = 4096


@dataclass
class Loader:
    """`sources` numbers the datasets within it, by their paths."""

    number: int
    state: list[Any]
    sources: dict[str, int]
    job: object  # The same for a loader that is built anew for each epoch.
    is_infinite: bool
    epoch_samples: int | None
    looks_left: list[int]  # One number, shared by all that are built alike.


@dataclass
class Pass:
    number: int
    loader: Loader
    length: int | None
    batches: int = 0
    samples: int = 0
    steps: int = 0
    has_ended: bool = False
    ran_out: bool = False
    exhausted_at: tuple[int, int] | None = None  # The numbers of passes and of backward passes.
    is_epoch: bool = False
    labels: Counter[int] = field(default_factory=Counter)
    tally: dict[str, Any] = field(default_factory=dict)
    draws: dict[int, Any] = field(default_factory=dict)

    def take(self, notes: dict[str, Any]) -> bytes:
        """Tally a worker's notes on a batch, and return its rows."""
        rows = notes["samples"]
        sources = np.array([self.loader.sources.get(path, -1) for path in notes["paths"]], np.int64)
        rows["place"] = np.where(sources < 0, -1, sources << layout.POSITION_BITS | rows["place"])
        self.batches += 1
        self.samples += len(rows)
        if len(self.labels) < _MOST_CLASSES:
            self.labels.update(notes["labels"])
        if notes["measured"]:
            self.measure("delivered", notes["measured"], notes["shape"])
        self.tally |= {key: notes[key] for key in ("continuous", "listed_shards") if key in notes}
        if "shards" in notes:
            self.tally.setdefault("shards", {}).setdefault(notes["worker"], []).extend(
                notes["shards"]
            )
        if looks := notes.get("looks", [])[: self.loader.looks_left[0]]:
            self.loader.looks_left[0] -= len(looks)
            self.tally.setdefault("looks", []).extend(looks)
        if "collated" in notes:
            self.tally.setdefault("collated", []).append(notes["collated"])
        if "draws" in notes:
            self.draws[notes["worker"]] = notes["draws"]
        return bytes(rows.tobytes())

    def measure(self, where: str, sums: list[float], shape: list[int]) -> None:
        inputs = self.tally.setdefault("inputs", {})
        earlier = inputs.get(where, {}).get("sums")
        inputs[where] = {"sums": contents.add_measures(earlier, sums), "shape": shape}

    def flush(self, journal: Journal) -> None:
        if self.labels or self.tally or self.draws:
            journal.event(
                "tally", number=self.number, labels=self.labels, draws=self.draws, **self.tally
            )
            self.labels, self.tally, self.draws = Counter(), {}, {}


class _ByIdentity:
    """Values for objects that may be unhashable, which lapse with them and keep none alive."""

    def __init__(self) -> None:
        self._entries: dict[int, Any] = {}

    def get(self, key: Any) -> Any:
        return self._entries.get(id(key))

    def set(self, key: Any, value: Any) -> None:
        if id(key) not in self._entries and type(key).__weakrefoffset__:
            weakref.finalize(key, self._entries.pop, id(key), None).atexit = False
        self._entries[id(key)] = value


class Sites:
    """Where each loader was built. A forked rank keeps these."""

    def __init__(self) -> None:
        self._of_loader, self._of_dataset = _ByIdentity(), _ByIdentity()

    def built(self, loader: Any, dataset: Any) -> None:
        site, is_theirs = sites.caller()
        lines = (
            (site, sites.callers_caller(), sites.held_out_name()) if is_theirs else (site, "", "")
        )
        if is_theirs:
            self._of_dataset.set(dataset, lines)
        elif any(name in site for name in ("accelerate/", "lightning/")):
            # These build the team's loader again, around another sampler.
            inner = contents.attributes(dataset).get("dataset")
            lines = self._of_dataset.get(dataset) or self._of_dataset.get(inner) or lines
        self._of_loader.set(loader, lines)

    def of(self, loader: Any) -> tuple[str, str, str]:
        """The line that built it, the one that called that, and its name if that says held out."""
        return self._of_loader.get(loader) or (sites.caller()[0], "", "")


class Catalogue:
    """Numbers a rank's loaders and datasets, and describes each once."""

    def __init__(self, journal: Journal, built: Sites) -> None:
        self._journal, self._built = journal, built
        self._loaders, self._sources = _ByIdentity(), _ByIdentity()
        self._counts: Counter[str] = Counter()
        self._looks_left: dict[object, list[int]] = {}

    def loader(self, loader: Any, rank: int) -> Loader:
        known: Loader | None = self._loaders.get(loader)
        if known is None or known.state != _state(loader.dataset):
            known = self._describe(loader, rank)
            self._loaders.set(loader, known)
        return known

    def _number(self, kind: str) -> int:
        self._counts[kind] += 1
        return self._counts[kind] - 1

    def _source(self, dataset: Any) -> tuple[int, int]:
        state = _state(dataset)
        if not type(dataset).__weakrefoffset__:  # Another list may have taken its address.
            state.append(structure.fingerprint(dataset))
        known = self._sources.get(dataset)
        if known is None or known[2] != state:
            known = self._number("source"), structure.fingerprint(dataset), state
            self._sources.set(dataset, known)
            rows = structure.stored_rows(dataset)
            self._journal.event(
                "source",
                number=known[0],
                kind=type(dataset).__name__,
                length=state[0],
                fingerprint=known[1],
                data_key=structure.data_key(dataset),
                stored=None if rows is None else len(rows),
                distinct=_distinct(rows) if structure.is_stream(dataset) else None,
                is_slice=rows is not None and structure.is_slice(rows),
                labels=_labels(dataset),
            )
        return known[0], known[1]

    def _describe(self, loader: Any, rank: int) -> Loader:
        state = _state(loader.dataset)
        datasets = structure.datasets_in(loader.dataset)
        sources = {path: self._source(dataset) for path, dataset in datasets.items()}
        samplers = structure.sampler_chain(loader)
        is_stream = structure.is_stream(loader.dataset)
        is_infinite = is_stream and any(not s["is_sized"] and not s["is_dataset"] for s in samplers)
        indexed = [structure.length(d) for d in datasets.values() if not structure.is_stream(d)]
        (site, called_from, name), number = self._built.of(loader), self._number("loader")
        parts = [(part["kind"], part["indices"]) for part in samplers]
        self._journal.event(
            "loader",
            number=number,
            site=site,
            called_from=called_from,
            sources=[source for source, _ in sources.values()],
            fingerprint=contents.digest(fingerprint for _, fingerprint in sources.values()),
            holdings=contents.digest(map(structure.holdings, datasets.values())),
            sampling=contents.digest(parts),
            is_stream=is_stream,
            is_infinite=is_infinite,
            samplers=samplers,
            batch_size=loader.batch_size and int(loader.batch_size),
            workers=int(loader.num_workers),
            persistent=bool(loader.persistent_workers),
            drop_last=bool(loader.drop_last),
            random_transforms=structure.random_transforms(loader.dataset),
            seed=contents.digest([torch.initial_seed()]),
            trainer=sites.trainer(),
            held_out_name=name,
        )
        numbers = {path: source for path, (source, _) in sources.items()}
        epoch = indexed[0] if indexed and (is_infinite or not is_stream) else None
        job = site, called_from, state[0]
        looks = self._looks_left.setdefault(job, [_MOST_LOOKS * (rank == 0)])
        return Loader(number, state, numbers, job, is_infinite, epoch, looks)


def _labels(dataset: Any) -> dict[int, int]:
    held = contents.attributes(dataset)
    labels = held.get("class_to_idx")
    if type(labels) is not dict or held.get("target_transform") is not None:
        return {}
    plain = [(k, v) for k, v in labels.items() if type(k) is str and type(v) is int]
    return {contents.digest([name]) >> 2: label for name, label in plain[-_MOST_CLASSES:]}


def _distinct(rows: Any) -> int | None:
    if (
        rows is None
        or len(rows) > _MOST_COUNTED_ROWS
        or structure.row_size(rows) * len(rows) > 1 << 22
    ):
        return None
    return len({contents.contents_of(row).content for row in rows})


def _state(dataset: Any) -> list[Any]:
    """One dataset object may be switched from split to split."""
    held = contents.attributes(dataset).items()
    names = [
        v for k, v in held if type(v) is str and any(w in k for w in ("split", "mode", "phase"))
    ]
    return [structure.length(dataset), *names]
