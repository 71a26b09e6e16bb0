"""List what will hurt training or evaluation, in each of some files and between them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from pipecert.reference_impl.coco.audit import Audit
from pipecert.reference_impl.coco.findings import Finding, Tally
from pipecert.reference_impl.coco.reader import CocoReader, Progress
from pipecert.reference_impl.coco.records import as_dicts
from pipecert.reference_impl.coco.summary import SourceClass
from pipecert.reference_impl.labels import id_order


@dataclass(frozen=True)
class FileReport:
    """One file. Its `classes` are in id order, with the labels that detectron2 would give them."""

    path: str
    images: int
    annotations: int
    classes: list[SourceClass]
    findings: list[Finding]


@dataclass(frozen=True)
class Inspection:
    """A report for each file, and the `findings` that compare the files."""

    files: list[FileReport]
    findings: list[Finding]

    @property
    def all_findings(self) -> list[Finding]:
        return [finding for file in self.files for finding in file.findings] + self.findings


def inspect_files(
    paths: Iterable[str | os.PathLike[str]], *, progress: Progress | None = None
) -> Inspection:
    """Raises `CocoError` only for a file that is not COCO instances at all.

    `progress` is called with the bytes done and the total, of each file in turn.
    """
    if isinstance(paths, str | os.PathLike):
        raise TypeError(f"paths must be a list, not the one path {paths!r}")
    files = [audit_file(path, progress)[0] for path in paths]
    tally = Tally()
    for other in files[1:]:
        _compare(files[0], other, tally)
    return Inspection(files, tally.findings())


def audit_file(
    path: str | os.PathLike[str],
    progress: Progress | None = None,
    observe: Callable[[dict[str, Any]], None] = lambda annotation: None,
) -> tuple[FileReport, Audit]:
    """`observe` is shown every annotation, with canonical ids, be it sound or not."""
    with CocoReader(path) as reader:
        audit = Audit(reader)
        for batch in reader.annotations():
            start = audit.annotations
            audit.check_references(batch)
            for index, annotation in enumerate(as_dicts(batch), start):
                audit.check_contents(annotation, index)
                observe(annotation)
            if progress is not None:
                progress(reader.position, reader.source.size)
        audit.finish()
    classes = [
        SourceClass(id_, audit.categories[id_]["name"], audit.per_class[id_], label)
        for label, id_ in enumerate(sorted(audit.categories, key=id_order))
    ]
    findings = audit.tally.findings()
    return FileReport(str(path), audit.images, audit.annotations, classes, findings), audit


def _compare(first: FileReport, other: FileReport, tally: Tally) -> None:
    names = [[entry.name for entry in file.classes] for file in (first, other)]
    for label, pair in enumerate(zip_longest(*names)):
        if pair[0] != pair[1]:
            here, there = ("absent" if name is None else repr(name) for name in pair)
            example = f"label {label} is {here} in {first.path} and {there} in {other.path}"
            if sorted(names[0]) == sorted(names[1]):
                example += ", which has the same classes in another order"
            tally.add("label_spaces_differ", example)
            return
    for ours, theirs in zip(first.classes, other.classes, strict=True):
        if ours.id != theirs.id:
            example = (
                f"{ours.name!r} is {ours.id!r} in {first.path} and {theirs.id!r} in {other.path}"
            )
            tally.add("category_ids_differ", example)
            return
