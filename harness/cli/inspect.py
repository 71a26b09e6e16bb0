"""`pipecert inspect`: list what will hurt training or evaluation in COCO files."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipecert.harness.cli.coco_output import show, show_json, table, working
from pipecert.reference_impl.coco import Finding, Inspection, inspect_files


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="file", help="COCO instances files")
    add("--strict", action="store_true", help="exit with 1 for warnings too, not only for errors")
    add("--json", action="store_true", help="print the findings as JSON")


def run(args: argparse.Namespace) -> int:
    with working("Inspecting") as progress:
        inspection = inspect_files(args.files, progress=progress)
    if args.json:
        show_json(dataclasses.asdict(inspection))
    else:
        show(_lines(inspection))
    return int(any(args.strict or f.severity == "error" for f in inspection.all_findings))


def _lines(inspection: Inspection) -> Iterator[str]:
    for file in inspection.files:
        yield (
            f"{file.path}: {file.images:,} images, {file.annotations:,} annotations, "
            f"{len(file.classes):,} classes"
        )
        rows = [[c.name, c.id, c.label, f"{c.annotations:,}"] for c in file.classes]
        yield ""
        yield from (f"  {line}" for line in table(["class", "id", "label", "annotations"], rows))
        yield ""
        yield from _finding_lines(file.findings)
    if inspection.findings:
        yield from ("Between the files:", "")
        yield from _finding_lines(inspection.findings)
    severities = [finding.severity for finding in inspection.all_findings]
    errors, warnings = severities.count("error"), severities.count("warning")
    yield (
        f"Kinds of error: {errors}. Kinds of warning: {warnings}." if severities else "No defects."
    )


def _finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"  {finding.severity}: {finding.description} ({finding.count:,})"
        yield from (f"    {example}" for example in finding.examples)
        yield ""
