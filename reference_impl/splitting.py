"""Divide a dataset's images into splits: by a seeded hash, or with classes kept in balance."""

from __future__ import annotations

import hashlib
import math
import unicodedata
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from pipecert.reference_impl.copying import copied

__all__ = ["split_coco"]

_TOLERANCE = 0.011  # Thirds are often written as 0.33.


def shares_of(fractions: Iterable[float]) -> list[float]:
    """The fractions, scaled to add up to exactly 1."""
    shares = list(fractions)
    if not shares or not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"each fraction must be from 0 to 1, and these are {shares}")
    if abs((total := math.fsum(shares)) - 1) > _TOLERANCE:
        raise ValueError(f"the fractions must add up to 1, and {shares} add up to {total:g}")
    return [share / total for share in shares]


def unit_of(image_id: object, file_name: object, group: object) -> str:
    """What moves as one. A file name outlasts a new export, which often renumbers the images."""
    own = f"file {file_name}" if isinstance(file_name, str) and file_name else f"id {image_id}"
    # macOS spells an accent as two characters, and other systems as one.
    return unicodedata.normalize("NFC", own if group is None else f"group {group}")


def _draw(seed: int, unit: str) -> float:
    """A number from 0 up to 1. Teams' splits rest on this, so it never changes."""
    text = f"{seed:d} {unit}".encode(errors="surrogatepass")
    return (int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 11) / 2**53


def assign(units: Iterable[str], shares: Sequence[float], seed: int) -> dict[str, int]:
    """The split of each unit, which depends on no other unit."""
    used = [index for index, share in enumerate(shares) if share]
    bounds = list(accumulate(shares[index] for index in used[:-1]))
    return {unit: used[bisect(bounds, _draw(seed, unit))] for unit in units}


def assign_balanced(
    sizes: Mapping[str, int],
    classes: Mapping[str, Sequence[Hashable]],
    shares: Sequence[float],
    seed: int,
) -> dict[str, int]:
    """Iterative stratification: the rarest class goes first, to the splits that lack it most.

    `sizes` counts each unit's images, and `classes` has the class of each of its annotations.
    """
    # Large groups go first, since small ones can still even things out.
    order = sorted(sizes, key=lambda unit: (-sizes[unit].bit_length(), _draw(seed, unit)))
    holders: dict[Hashable, list[str]] = defaultdict(list)
    totals: Counter[Hashable] = Counter()
    for unit in order:
        totals.update(held := classes.get(unit, ()))
        for key in dict.fromkeys(held):
            holders[key].append(unit)
    used = [index for index, share in enumerate(shares) if share]
    room = [share * sum(sizes.values()) for share in shares]
    given: list[Counter[Hashable]] = [Counter() for _ in shares]
    splits: dict[str, int] = {}

    def place(unit: str, split: int) -> None:
        splits[unit] = split
        room[split] -= sizes[unit]
        given[split].update(classes.get(unit, ()))

    for key in sorted(holders, key=lambda key: len(holders[key])):
        for unit in (unit for unit in holders[key] if unit not in splits):
            needs = (
                (
                    not given[s][key],
                    room[s] > 0,
                    shares[s] * totals[key] - given[s][key],
                    room[s],
                    s,
                )
                for s in used
            )
            place(unit, max(needs)[-1])
    for unit in (unit for unit in order if unit not in splits):
        place(unit, max(used, key=room.__getitem__))
    return splits


def split_coco(
    dataset: Mapping[str, Any],
    fractions: Iterable[float],
    *,
    seed: int = 0,
    groups: Mapping[Any, Hashable] | None = None,
    balance: bool = False,
) -> list[dict[str, Any]]:
    """One copy of a parsed COCO file per fraction, each with its share of the images.

    `groups` maps an image id to a name, such as its video, and a group is never divided. An image
    stays in its split when others are added, unless `balance` spreads each class over the splits.
    """
    shares, groups = shares_of(fractions), groups or {}
    images, annotations = dataset["images"], dataset.get("annotations") or []
    units = {i["id"]: unit_of(i["id"], i.get("file_name"), groups.get(i["id"])) for i in images}
    if groups and units and units.keys().isdisjoint(groups):
        raise ValueError(f"no key of groups, such as {next(iter(groups))!r}, is an image's id")
    classes = defaultdict(list)
    for annotation in annotations:
        if annotation["image_id"] not in units:
            raise ValueError(f"an annotation has the unknown image_id {annotation['image_id']!r}")
        classes[units[annotation["image_id"]]].append(annotation["category_id"])
    sizes = Counter(units.values())
    splits = (
        assign_balanced(sizes, classes, shares, seed) if balance else assign(sizes, shares, seed)
    )
    return [
        copied(
            {
                **dataset,
                "images": [i for i in images if splits[units[i["id"]]] == split],
                "annotations": [a for a in annotations if splits[units[a["image_id"]]] == split],
            }
        )
        for split in range(len(shares))
    ]
