"""How many of mutmut's mutants of the reference the suites kill, in the default profile and seed.

    python -m benchmarks.mutation [AREA...] [--sample=N] [--audit=N] [--results=FILE [--again]]

Each mutant counts in one column:

  unreached  No input runs its statement: neither the suites' nor `mutating/wide_inputs.py`.
  untried    It is reached, but is not in the sample.
  same       It gives the original's results on all the wide inputs, so the suites are not run,
             unless `mutating/survivors.toml` says that it changes behaviour all the same.
  killed     A check fails, or the process hangs or dies.
  allowed    Its results differ, but `mutating/survivors.toml` says why the contract allows that.
             Only each check's first cases are run.
  missed     Any other survivor.
"""

import argparse
import difflib
import gc
import hashlib
import importlib
import json
import sys
import tempfile
import tomllib
from collections import Counter
from contextlib import chdir
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.measuring import print_table
from benchmarks.mutating.judging import Record, compare, killer, record_original
from benchmarks.mutating.mutants import AREAS, Mutant, applied, copy_reference, generate

_SURVIVORS = Path(__file__).parent / "mutating" / "survivors.toml"
_COLUMNS = ("generated", "unreached", "untried", "same", "killed", "allowed", "missed")
_SCREEN_SECONDS = 0.25


@dataclass
class Result:
    """`wide` is what `compare` said. `killer` is None until it is killed or has met all cases."""

    id: str
    change: str
    wide: str
    evidence: str
    killer: str | None = None

    def column(self, label: str | None) -> str:
        if self.killer:
            return "killed"
        if self.wide == "same" and label != "changes":
            return "same"
        return "allowed" if label == "allowed" else "missed"


def read_labels() -> dict[str, str]:
    groups = tomllib.loads(_SURVIVORS.read_text(encoding="utf-8"))["group"]
    return {
        f"{place} {digest}": group["kind"]
        for group in groups
        for place, digests in group["mutants"].items()
        for digest in digests.split()
    }


class _Measurement:
    def __init__(self, copy: Path, record: Record, log: Path, args: argparse.Namespace) -> None:
        self._copy, self._record, self._log = copy, record, log
        self._again, self._audit, self._screen = args.again, args.audit, args.screen
        self._sample = args.sample
        self._labels = read_labels()
        entries = map(json.loads, log.read_bytes().splitlines())
        self._earlier = {entry["id"]: Result(**entry) for entry in entries}

    def count(self, mutants: list[Mutant]) -> Counter[str]:
        reached = list(filter(self._record.reaches, mutants))
        counts = Counter(generated=len(mutants), unreached=len(mutants) - len(reached))
        tried = [mutant for mutant in reached if _is_drawn(mutant.id, self._sample)]
        counts["untried"] = len(reached) - len(tried)
        for result in map(self._result, tried):
            counts[column := result.column(self._labels.get(result.id))] += 1
            if (result.wide == "same" or result.id in self._labels) and self._is_audited(result.id):
                counts.update({"audited": 1, "killed in audit": int(column == "killed")})
            if column == "missed":
                details = f"{result.wide}, {result.evidence}\n{result.change}"
                print(f"missed {result.id}: {details}", file=sys.stderr)
        return counts

    def _is_audited(self, id_: str) -> bool:
        return self._audit > 0 and _is_drawn(f"audit {id_}", self._audit)

    def _needs_suites(self, result: Result) -> bool:
        if self._screen:
            return False
        is_missed = result.column(self._labels.get(result.id)) == "missed"
        if result.killer is None:
            return is_missed or self._is_audited(result.id)
        return is_missed and self._again

    def _result(self, mutant: Mutant) -> Result:
        result = self._earlier.get(mutant.id)
        if result is not None and not self._needs_suites(result):
            return result
        original = (self._copy / mutant.file).read_text(encoding="utf-8")
        with applied(mutant, self._copy):
            if result is None:
                change = _change(original, (self._copy / mutant.file).read_text(encoding="utf-8"))
                result = Result(mutant.id, change, *compare(mutant, self._record))
                self._screen_out(mutant, result)
            if self._needs_suites(result):
                result.killer = killer(mutant, self._record)
        with self._log.open("a", encoding="utf-8") as file:
            print(json.dumps(asdict(result)), file=file)
        return result

    def _screen_out(self, mutant: Mutant, result: Result) -> None:
        """Most mutants die on the first cases. See whether one that does not ever raises."""
        if result.wide != "same":
            result.killer = killer(mutant, self._record, _SCREEN_SECONDS) or None
        if result.wide == "differs" and not result.killer:
            result.wide, result.evidence = compare(mutant, self._record, to_the_end=True)


def _is_drawn(name: str, odds: int) -> bool:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()) % odds == 0


def _change(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return "\n".join(f"  {line[0]} {line[1:].strip()}" for line in list(lines)[3:])


def _row(area: str, counts: Counter[str]) -> list[object]:
    score = counts["killed"] / max(counts["killed"] + counts["missed"], 1)
    return [area, *(counts[column] for column in _COLUMNS), f"{score:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("areas", nargs="*", default=list(AREAS), help=", ".join(AREAS))
    parser.add_argument("--sample", type=int, default=1, metavar="N", help="try 1 mutant in N")
    parser.add_argument("--results", type=Path, help="keep each result here, and reuse those there")
    parser.add_argument("--again", action="store_true", help="try the missed ones there again")
    parser.add_argument(
        "--audit",
        type=int,
        default=0,
        metavar="N",
        help="run all cases on 1 in N of those set aside",
    )
    parser.add_argument("--screen", action="store_true", help="run only the first cases, to label")
    args = parser.parse_args()
    if unknown := set(args.areas) - set(AREAS):
        parser.error(f"there is no area {min(unknown)!r}")
    if args.sample < 1:
        parser.error("--sample must be at least 1")

    for module in ("filelock", "pycocotools.mask", "concurrent.futures.thread"):
        importlib.import_module(module)  # Once, for all the forks.
    kept = args.results and args.results.resolve()
    # Some mutants write into the current folder.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        log = kept or Path(folder) / "results"
        log.touch()
        copy = copy_reference(Path(folder))
        measurement = _Measurement(copy, record_original(copy), log, args)
        mutants = {area: generate(area, copy) for area in args.areas}
        counts = {}
        for area in mutants:
            if area in ("sampler", "upsampling"):
                importlib.import_module("torch")  # Not sooner: it makes each fork slower.
            gc.freeze()
            counts[area] = measurement.count(mutants[area])
    total = counts["all"] = sum(counts.values(), Counter())
    header = ["area", *_COLUMNS, "killed / (killed + missed)"]
    print_table(header, [_row(area, counts[area]) for area in counts])
    if args.audit:
        print(f"\nThe suites killed {total['killed in audit']} of {total['audited']} audited.")


if __name__ == "__main__":
    main()
