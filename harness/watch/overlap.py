"""Which of a loader's samples others delivered too, by place, by file or by content."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipecert.harness.order.arrays import unique
from pipecert.harness.order.overlaps import binomial_tail
from pipecert.harness.watch.loaders import Loader
from pipecert.harness.watch.processes import Array, Pass
from pipecert.harness.watch.recorder import layout

# Of the samples that are validated on, so many are looked for.
MOST_SAMPLES = 2_000_000
_CHANCE = 1e-3
_COLUMNS = ("index", "place", "origin", "content", "flags")


@dataclass(frozen=True)
class Overlap:
    """`shared` of `size` distinct samples. `examples` pair the indices of a few, -1 in a stream."""

    size: int
    shared: int
    told_by: str
    examples: list[tuple[int, int]]


def look_up(keys: Array, values: Array) -> tuple[Array, Array]:
    """Which `values` are among the sorted `keys`, and where."""
    if not len(keys):
        return np.zeros(len(values), bool), np.zeros(0, np.int64)
    places = np.minimum(np.searchsorted(keys, values), len(keys) - 1)
    found = keys[places] == values
    return found, places[found]


def _distinct(passes: Sequence[Pass], most: int) -> dict[str, Array]:
    """Each sample once, as far as it can be known again."""
    counts = np.cumsum([each.size for each in passes])
    passes = passes[: int(np.searchsorted(counts, most)) + 1]
    table = {name: np.concatenate([p.column(name)[:most] for p in passes]) for name in _COLUMNS}
    stable = np.where(table["origin"] > 0, table["origin"], table["content"])
    known_by = np.where(table["place"] >= 0, table["place"], table["index"])
    kept = np.unique(stable ^ known_by.view(np.uint64), return_index=True)[1]
    return {name: values[np.sort(kept)] for name, values in table.items()}


def overlap(loader: Loader, others: Sequence[Pass]) -> Overlap:
    own = _distinct(loader.passes, MOST_SAMPLES)
    found = {name: _twins(own, name, others) for name in ("place", "origin", "content")}
    # One object may serve both splits, with other samples at the same places.
    at_place = found["place"]
    differs = (own["origin"] > 0) & (at_place["origin"] > 0) & (own["origin"] != at_place["origin"])
    is_file = own["flags"] & layout.FROM_FILE != 0
    is_same_file = differs & is_file & (at_place["flags"] & layout.FROM_FILE != 0)
    # A file that many samples are cut from, such as a video, is not one sample.
    is_one_each = 2 * len(unique(own["origin"][is_file])) > len(unique(own["content"][is_file]))
    is_one_each &= (loader.first.column("flags") & layout.FROM_FILE != 0).mean() > 0.9
    telling = {name: _is_telling(own, name, found[name], others) for name in ("origin", "content")}
    telling["content"] &= own["flags"] & layout.BARE_INDEX == 0
    masks = {
        "its place in a dataset": (at_place["found"] & ~is_same_file, at_place),
        "its file": (telling["origin"] & is_file & is_one_each, found["origin"]),
        "its content before augmentation": (telling["origin"] & ~is_file, found["origin"]),
        "its content": (telling["content"], found["content"]),
    }
    told_by = max(masks, key=lambda name: int(masks[name][0].sum()))
    mask, twins = masks[told_by]
    rows = np.flatnonzero(mask)[:4]
    examples = [*zip(own["index"][rows].tolist(), twins["index"][rows].tolist(), strict=True)]
    shared = np.any([mask for mask, _ in masks.values()], axis=0)
    names = np.where(own["place"] >= 0, own["place"], own["content"].view(np.int64))
    return Overlap(len(unique(names)), len(unique(names[shared])), told_by, examples)


def _twins(own: dict[str, Array], name: str, others: Sequence[Pass]) -> dict[str, Array]:
    """For each own sample, one of the others' that has the same value under `name`."""
    keys, inverse = np.unique(own[name], return_inverse=True)
    twins = {
        column: np.zeros(len(keys), own[column].dtype) for column in ("index", "origin", "flags")
    }
    is_found = np.zeros(len(keys), bool)
    is_known = keys >= 0 if name == "place" else keys > 0
    for each in others if is_known.any() else ():
        found, places = look_up(keys, each.column(name))
        if not is_found[places].all():
            is_found[places] = True
            for column, values in twins.items():
                values[places] = each.column(column)[found]
    return {
        column: values[inverse]
        for column, values in (twins | {"found": is_found & is_known}).items()
    }


def _is_telling(
    own: dict[str, Array], name: str, twins: dict[str, Array], others: Sequence[Pass]
) -> Array:
    """The matches that chance does not explain. Short or blank samples are often equal."""
    found: Array = twins["found"]
    flags = own["flags"] | twins["flags"]
    verdicts = [t.continuous for p in others for t in p.tallies if t.continuous is not None]
    is_continuous = bool(verdicts) and all(verdicts)
    is_distinctive = found & (
        flags & layout.BLANK == 0 if is_continuous else flags & layout.DISTINCTIVE != 0
    )
    if (found == is_distinctive).all():
        return found
    theirs = _distinct(others, MOST_SAMPLES // 2)
    values, counts = np.unique(np.concatenate([own[name], theirs[name]]), return_counts=True)
    is_distinct = all(len(unique(side[name])) == len(side[name]) for side in (own, theirs))
    if is_distinct:
        return found if found.sum() > 2 else is_distinctive | (found & (flags & layout.VARIED != 0))
    # By chance, a pair of equal samples would as well lie within one split as across the two.
    pairs = values[counts == 2]
    across = found & np.isin(own[name], pairs) & ~is_distinctive
    share = len(own[name]) / (len(own[name]) + len(theirs[name]))
    pair_count = len(pairs) - int((is_distinctive & np.isin(own[name], pairs)).sum())
    is_beyond_chance = (
        binomial_tail(int(across.sum()), pair_count, 2 * share * (1 - share)) < _CHANCE
    )
    telling: Array = is_distinctive | (across & is_beyond_chance)
    return telling
