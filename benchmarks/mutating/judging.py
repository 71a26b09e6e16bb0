"""Record the suites' inputs once on the original, and replay them on each mutant.

An input that never runs the changed statement cannot tell the two apart, so it is left out.
"""

import hashlib
import math
import resource
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.mutating.mutants import AREAS, PACKAGE, Mutant
from benchmarks.mutating.reach import Lines, Reach
from benchmarks.mutating.wide_inputs import INPUTS
from pipecert.harness.certifier import Certifier
from pipecert.harness.checks import Case, Check
from pipecert.harness.errors import HookError, UsageError
from pipecert.harness.examples import Trial
from pipecert.harness.host import Host
from pipecert.harness.options import Options
from pipecert.harness.profiles import EFFORT
from pipecert.harness.worker import Worker, WorkerLost

_OPTIONS = Options(PACKAGE, suites=tuple(AREAS), shrink_seconds=0)
# Several times what the original's slowest input takes. A busy machine does not use it up.
_CPU_SECONDS_PER_INPUT = 6
_MOST_MEMORY = 4 << 30


@dataclass(frozen=True)
class Input:
    """A case of a check, or one of the wide inputs with a hash of what the original did."""

    suite: str
    lines: Lines
    content: Any


@dataclass(frozen=True)
class Record:
    cases: list[Input]
    wide: list[Input]

    def reaches(self, mutant: Mutant) -> bool:
        return bool(_reaching(self.cases, mutant) or _reaching(self.wide, mutant))


def _reaching(inputs: Sequence[Input], mutant: Mutant) -> list[Any]:
    if mutant.lines is None:
        return [each.content for each in inputs if each.suite == mutant.area]
    lines = {(mutant.file, line) for line in mutant.lines}
    return [each.content for each in inputs if not lines.isdisjoint(each.lines)]


def record_original(copy: Path) -> Record:
    with Certifier(_OPTIONS) as certifier:
        return certifier.call(_record, copy, [check.id for check in certifier.checks])


def _record(host: Host, copy: Path, check_ids: list[str]) -> Record:
    reach = Reach(copy, host.scratch / "lines")
    timed = [entry for id_ in check_ids for entry in _record_check(host, host.check(id_), reach)]
    wide = []
    for suite, function, seed in INPUTS:
        digest = _observe(host, function, seed)
        wide.append(Input(suite, reach.take(), (function, seed, digest)))
    return Record([case for _, case in sorted(timed, key=lambda entry: entry[0])], wide)


def _record_check(host: Host, check: Check, reach: Reach) -> list[tuple[float, Input]]:
    """The check's cases, pinned first, each with the time spent up to its end."""
    pinned = list(check.pinned(host.pipeline.shape)) if check.pinned else []
    drawn = math.ceil(check.examples * EFFORT[host.options.profile]) if check.cases else 0
    planned, started, timed = len(pinned) + drawn, time.process_time(), []

    class Recording(Trial):
        def fails(self, case: Case) -> bool:
            failed = super().fails(case)
            entry = Input(check.suite, reach.take(), (check.id, planned, case))
            timed.append((time.process_time() - started, entry))
            return failed

    trial = Recording(host, check, planned)
    trial.try_each(pinned)
    trial.search(drawn)
    if trial.failure:
        raise UsageError(f"the original fails {check.id}: {trial.failure.message}")
    return timed


def _observe(host: Host, function: Callable[..., object], seed: int) -> str:
    run = host.new_run()
    try:
        return hashlib.sha256(ascii(function(run, Random(seed))).encode()).hexdigest()
    finally:
        run.close()


def judge(mutant: Mutant, record: Record) -> tuple[str, str]:
    """The applied mutant's outcome, and its evidence.

    It is "killed" by a check. Or it survives, and on the wide inputs gives the "same" results as
    the original, "differs" from it, or "raises".
    """
    with Worker(_OPTIONS) as worker:
        try:
            if killer := worker.call(_first_failure, _reaching(record.cases, mutant)):
                return "killed", killer
        except UsageError:
            return "killed", "import"
        except WorkerLost as lost:
            return "killed", "hang" if lost.hung else lost.ending
        try:
            return worker.call(_compare, _reaching(record.wide, mutant))
        except WorkerLost as lost:
            return "raises", "hang" if lost.hung else lost.ending


def _first_failure(host: Host, cases: list[tuple[str, int, Case]]) -> str | None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    trials: dict[str, Trial] = {}
    for check_id, planned, case in cases:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_PER_INPUT)
        if check_id not in trials:
            trials[check_id] = Trial(host, host.check(check_id), planned)
        if not trials[check_id].is_over and trials[check_id].fails(case):
            return check_id
    return None


def _compare(host: Host, inputs: list[tuple[Callable[..., object], int, str]]) -> tuple[str, str]:
    differing = []
    for function, seed, digest in inputs:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_PER_INPUT)
        try:
            if _observe(host, function, seed) != digest:
                differing.append(f"{function.__name__} {seed}")
        except (HookError, OSError, ValueError) as error:
            return "raises", f"{function.__name__} {seed}: {error}"
    if differing:
        return "differs", f"{len(differing)} of {len(inputs)} inputs, first {differing[0]}"
    return "same", f"{len(inputs)} inputs"
