"""What a merge or a filter must give, worked out without the reference."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from pipecert.harness.coco.building import Coco
from pipecert.harness.coco.cases import Key, MergeCase


@dataclass
class Expectation:
    """`fates[i]` maps each class id of source i to the key of its class, or None if it goes.

    `names` holds the names that each resulting class may have. The `optional` ones may be absent.
    """

    sources: list[Coco]
    fates: list[dict[int, Key | None]] = field(default_factory=list)
    names: dict[Key, set[str]] = field(default_factory=dict)
    optional: set[Key] = field(default_factory=set)


def expected_merge(case: MergeCase, merge_key: str) -> Expectation:
    expectation = Expectation(case.datasets)
    known_as: dict[Key, set[str]] = defaultdict(set)
    for coco in case.datasets:
        for category in coco["categories"]:
            known_as[category[merge_key]].add(category["name"])

    def names_of(target: Key) -> set[str]:
        own = {target} if isinstance(target, str) else known_as[target]
        return expectation.names.setdefault(target, set(own))

    for position, coco in enumerate(case.datasets):
        whitelist, mapping = case.whitelist(position), case.category_map(position) or {}
        fates: dict[int, Key | None] = {}
        for category in coco["categories"]:
            key = category[merge_key]
            target = mapping.get(key, key)
            is_kept = whitelist is None or key in whitelist
            fates[category["id"]] = target if is_kept else None
            if is_kept or key in mapping:
                names_of(target).update([category["name"]] if merge_key == "id" else [])
        expectation.fates.append(fates)
    # The target of a class that the whitelist dropped may be listed or not.
    reached = {target for fates in expectation.fates for target in fates.values()}
    expectation.optional = expectation.names.keys() - reached
    return expectation


def expected_filter(source: Coco, keep: list[str]) -> Expectation:
    fates = {c["id"]: c["name"] if c["name"] in keep else None for c in source["categories"]}
    return Expectation([source], [fates], {name: {name} for name in keep}, set(keep))
