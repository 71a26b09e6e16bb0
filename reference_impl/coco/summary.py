"""What a filter or a merge did."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceClass:
    """A class as its source had it. `label` indexes `Summary.classes`, and is None if dropped."""

    id: int | str
    name: str
    annotations: int
    label: int | None


@dataclass(frozen=True)
class SourceSummary:
    """One source. `annotations` includes the `dangling` ones, which were dropped."""

    path: str
    images: int
    annotations: int
    dangling: int
    classes: list[SourceClass]


@dataclass(frozen=True)
class OutputClass:
    id: int
    name: str
    annotations: int


@dataclass(frozen=True)
class Summary:
    """The file that was written, its sources, and what deserves a look."""

    images: int
    annotations: int
    classes: list[OutputClass]
    sources: list[SourceSummary]
    warnings: list[str]
