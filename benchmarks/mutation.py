"""How many of mutmut's mutants of the reference the suites kill, in the default profile and seed.

    python -m benchmarks.mutation [AREA...] [--sample=N | --all] [--results=FILE]

A mutant is reached if an input of the suites, or one of the wider inputs, runs its statement.
Each area's reached mutants are shuffled and cut into samples, which do not overlap.

A survivor is missed, unless it gives the original's results on all the wider inputs, or is listed
in `mutating/survivors.toml`. Mutants outside the first two samples have no entries there.
"""

import argparse
import difflib
import gc
import importlib
import json
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.measuring import print_table
from benchmarks.mutating.judging import Record, judge, record_original
from benchmarks.mutating.mutants import AREAS, Mutant, applied, copy_reference, generate

_SAMPLE_SIZE = 50
_SURVIVORS = Path(__file__).parent / "mutating" / "survivors.toml"
_COLUMNS = ("generated", "reached", "tried", "killed", "survived", "same", "listed", "missed")

Result = dict[str, str]


def _labels() -> dict[str, str]:
    groups = tomllib.loads(_SURVIVORS.read_text(encoding="utf-8"))["group"]
    return {id_: group["kind"] for group in groups for id_ in group["mutants"]}


def standing(outcome: str, label: str | None) -> str:
    """The column that a survivor counts in. No entry excuses one that raises on a valid input."""
    if outcome == "raises" or label == "missed":
        return "missed"
    if outcome == "same":
        return "same"
    return "listed" if label else "missed"


def _try(mutant: Mutant, copy: Path, record: Record) -> Result:
    path = copy / mutant.file
    before = path.read_text(encoding="utf-8").splitlines()
    with applied(mutant, copy):
        after = path.read_text(encoding="utf-8").splitlines()
        outcome, evidence = judge(mutant, record)
    changed = list(difflib.unified_diff(before, after, n=0, lineterm=""))[3:]
    change = "\n".join(f"  {line[0]} {line[1:].strip()}" for line in changed)
    return {"id": mutant.id, "outcome": outcome, "evidence": evidence, "change": change}


def _measure(
    mutants: list[Mutant], chosen: slice, copy: Path, record: Record, results: Path
) -> Counter[str]:
    earlier = {entry["id"]: entry for entry in map(json.loads, results.read_bytes().splitlines())}
    labels, reached = _labels(), list(filter(record.reaches, mutants))
    counts = Counter(generated=len(mutants), reached=len(reached), tried=len(reached[chosen]))
    for mutant in reached[chosen]:
        if (result := earlier.get(mutant.id)) is None:
            result = _try(mutant, copy, record)
            with results.open("a", encoding="utf-8") as file:
                print(json.dumps(result), file=file)
        if result["outcome"] == "killed":
            counts["killed"] += 1
            continue
        column = standing(result["outcome"], labels.get(mutant.id))
        counts.update(["survived", column])
        if column == "missed":
            print("missed {id}: {outcome}, {evidence}\n{change}".format(**result), file=sys.stderr)
    return counts


def _row(area: str, counts: Counter[str]) -> list[object]:
    score = counts["killed"] / max(counts["killed"] + counts["missed"], 1)
    return [area, *(counts[column] for column in _COLUMNS), f"{score:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("areas", nargs="*", default=list(AREAS), help=", ".join(AREAS))
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--sample", type=int, default=1, help="its number, from 1")
    which.add_argument("--all", action="store_true", help="try every mutant that is reached")
    parser.add_argument("--results", type=Path, help="keep each result here, and reuse those there")
    args = parser.parse_args()
    if unknown := set(args.areas) - set(AREAS):
        parser.error(f"there is no area {min(unknown)!r}")
    if args.sample < 1:
        parser.error("samples are numbered from 1")
    end = args.sample * _SAMPLE_SIZE
    chosen = slice(None) if args.all else slice(end - _SAMPLE_SIZE, end)

    for module in ("torch", "filelock", "pycocotools.mask"):
        importlib.import_module(module)  # Once, for all the forks.
    with tempfile.TemporaryDirectory() as folder:
        results = args.results or Path(folder) / "results"
        results.touch()
        copy = copy_reference(Path(folder))
        record = record_original(copy)
        mutants = {area: generate(area, copy) for area in args.areas}
        gc.freeze()
        counts = {area: _measure(mutants[area], chosen, copy, record, results) for area in mutants}
    counts["all"] = sum(counts.values(), Counter())
    header = ["area", *_COLUMNS, "killed / (killed + missed)"]
    print_table(header, [_row(area, counts[area]) for area in counts])


if __name__ == "__main__":
    main()
