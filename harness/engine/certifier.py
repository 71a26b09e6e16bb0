"""Plan which checks apply to a pipeline, and run them under supervision."""

from __future__ import annotations

import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from pipecert.harness.baseline.records import Baseline, Behaviour
from pipecert.harness.checks import profiles
from pipecert.harness.checks.declaring import Check, declared_in
from pipecert.harness.checks.results import CheckResult, Failure
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.contract.errors import RunAborted, UsageError
from pipecert.harness.contract.pipeline import Shape
from pipecert.harness.engine.host import Host
from pipecert.harness.engine.options import Options
from pipecert.harness.engine.switches import switched_off
from pipecert.harness.engine.trial import run_case, run_check
from pipecert.harness.engine.worker import Worker, WorkerLost
from pipecert.harness.processes.trees import describe_exit

_REFERENCE = "pipecert.reference_impl"


class Certifier(Worker):
    """A worker with the pipeline loaded, and the checks that apply to it within the scope."""

    def __init__(self, options: Options, data: list[DataSample] | None = None) -> None:
        super().__init__(options, data)
        self._not_ours: set[str] = set()
        try:
            self.shape = self._load()
            scope = options.suites
            self.suites = [suite for suite in self.shape.suites if scope is None or suite in scope]
            self.send(_import_suites, self.suites)  # While this process imports them too.
            declared = declared_in(self.suites, Check)
            with suppress(WorkerLost):  # The first check starts another.
                self.receive()
            in_profile = [c for c in declared if profiles.includes(options.profile, c.profile)]
            self.checks = [check for check in in_profile if check.applies(self.shape)]
            self.switched_off = switched_off(in_profile, self.shape)
        except BaseException:
            self.close()  # Python would wait for the worker at exit, for ever.
            raise

    def run(self, check: Check, saved: Sequence[Any] = ()) -> CheckResult:
        """Run a check in full, beginning with its `saved` cases."""
        return self._supervise(check, run_check, saved)

    def replay(self, check: Check, case: Any) -> CheckResult:
        """Run a check on one case."""
        return self._supervise(check, run_case, case)

    def as_baseline(self, behaviour: Behaviour) -> Baseline:
        names = [sample.name for sample in self.data]
        return Baseline.of(self.options.pipeline, behaviour, self.shape.traits, names)

    def _load(self) -> Shape:
        try:
            return self.call(_shape_of)
        except WorkerLost as lost:
            ending = f"took over {lost.limit:g} s" if lost.hung else f"failed: it {lost.ending}"
            details = "\n".join(filter(None, [lost.stack, lost.output]))
            raise UsageError(f"importing {self.options.pipeline} {ending}\n{details}") from None

    def _supervise(
        self, check: Check, function: Callable[[Host, str, Any], CheckResult], argument: Any
    ) -> CheckResult:
        result = _result_of(self, check, function, argument)
        failure = result.failure
        if failure is not None and failure.kind in ("crash", "hang") and not failure.hook:
            self._abort_if_ours(check, failure)
        return result

    def _abort_if_ours(self, check: Check, failure: Failure) -> None:
        """Our own code broke down. The hooks are to blame only if it bears the reference's."""
        if failure.traceback in self._not_ours:
            return
        again: Failure | None = failure
        if failure.case is not None:
            with Worker(replace(self.options, pipeline=_REFERENCE), self.data) as control:
                again = _result_of(control, check, run_case, failure.case).failure
        if again and (again.kind, again.traceback) == (failure.kind, failure.traceback):
            raise RunAborted(
                f"there is no verdict: {check.id} breaks down whatever the hooks return, so "
                f"pipecert or this machine is at fault: {again.message}\n{again.traceback}"
            )
        self._not_ours.add(failure.traceback)


def _result_of(
    worker: Worker, check: Check, function: Callable[[Host, str, Any], CheckResult], argument: Any
) -> CheckResult:
    try:
        return worker.call(function, check.id, argument)
    except WorkerLost as lost:
        if not lost.activity and lost.ending == describe_exit(-signal.SIGKILL):
            raise RunAborted(
                f"there is no verdict: in {check.id}, pipecert's subprocess was killed while "
                "no hook was running. The machine may be out of memory."
            ) from None
        failure = lost.as_failure()
        if lost.case:
            failure.case = msgspec.json.decode(lost.case)
            failure.input = msgspec.convert(failure.case, check.case_type).describe()
        return CheckResult(check.id, check.suite, "failed", check.rule, 1, failure=failure)


def _import_suites(_host: Host, suites: list[str]) -> None:
    declared_in(suites, Check)


def _shape_of(host: Host) -> Shape:
    return host.pipeline.shape
