"""Try one check on its saved, drawn, pinned and real inputs, and shrink what fails."""

from __future__ import annotations

import contextlib
import math
import time
import traceback
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import hypothesis
import msgspec
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.errors import Flaky, Unsatisfiable

from pipecert.harness.checks import global_rng
from pipecert.harness.checks.declaring import Case, Check, brief
from pipecert.harness.checks.fed import Fed
from pipecert.harness.checks.profiles import EFFORT, SLOT_ALPHA
from pipecert.harness.checks.results import CheckResult, Failure, Outcome
from pipecert.harness.checks.shrinking import shrink
from pipecert.harness.checks.violations import (
    HookError,
    Inconclusive,
    NoEvidence,
    NotApplicable,
    Violation,
    root_cause,
)
from pipecert.harness.contract import libraries
from pipecert.harness.contract.errors import (
    RunAborted,
    UsageError,
    as_usage_error,
    clipped,
    is_machine_fault,
    is_out_of_room,
    words_of,
)
from pipecert.harness.contract.tracebacks import format_frames
from pipecert.harness.engine.host import TRASH, Host

# A check that could judge less than this share of its examples has not really run.
_LEAST_CONCLUSIVE = 0.25
# The share of the time for shrinking that is kept for a case's own `smaller`.
_OWN_SHRINKING = 0.5


class _Falsified(Exception):
    """The one error that Hypothesis sees, so that it shrinks every failure as one."""


class _Stop(BaseException):
    """Ends the search at once. Hypothesis lets only non-`Exception`s through unshrunk."""


class Trial:
    """Runs cases of one check, and keeps count and the smallest failure.

    A case on which a hook raises is set aside if a trait allows that, or with `past_exceptions`.
    """

    def __init__(
        self, host: Host, check: Check, planned: int = 1, *, past_exceptions: bool = False
    ) -> None:
        self.host = host
        self.check = check
        self.passed = 0
        self.failure: Failure | None = None
        self.inconclusive: Counter[str] = Counter()
        self.warnings: dict[str, None] = {}
        self.unchecked: dict[str, None] = {}
        self.loaders: list[Fed] = []
        self.unrunnable: tuple[str, bool] | None = None
        self._alpha = SLOT_ALPHA / max(planned, 1) if check.statistical else None
        self._past_exceptions = past_exceptions
        self._set_aside = 0
        self._no_evidence = ""
        self._smallest = math.inf
        self._shrink_until = math.inf
        self._started = time.perf_counter()

    @property
    def is_over(self) -> bool:
        return self.failure is not None or self.unrunnable is not None

    def fails(self, case: Case) -> bool:
        """Run one case."""
        encoded = msgspec.json.encode(case)
        self.host.begin_example(encoded)
        run = self.host.new_run(self._alpha)
        global_rng.seed_all(0)
        try:
            # The check gets what a replay would get, and a copy that it may change.
            self.check.function(run, msgspec.json.decode(encoded, type=type(case)))
        except Inconclusive as reason:
            self.inconclusive[str(reason)] += 1
        except NoEvidence as reason:
            self.warnings.update(dict.fromkeys(run.warnings))
            self._no_evidence = self._no_evidence or str(reason)
        except NotApplicable as reason:
            self.unrunnable = str(reason), False
        except Exception as error:
            _abort_unless_theirs(error)
            if absent := absent_library(error):
                self.unrunnable = absent, True
                return False
            if isinstance(error, HookError) and self._may_raise(case, error):
                self._set_aside += 1
                return False
            self._record(error, case, encoded)
            return True
        else:
            self.passed += self.failure is None
            self.warnings.update(dict.fromkeys(run.warnings))
        finally:
            self.unchecked.update(dict.fromkeys(run.unchecked_parts))
            self.loaders = run.loaders
            run.close(into=self.host.scratch / TRASH)
        return False

    def _may_raise(self, case: Case, error: HookError) -> bool:
        traits = self.host.pipeline.shape.traits
        return self._past_exceptions or (error.is_rejection and case.may_be_refused(traits))

    def _record(self, error: Exception, case: Case, encoded: bytes) -> None:
        if self.failure is None:
            self._shrink_until = time.monotonic() + self.host.options.shrink_seconds
        if len(encoded) <= self._smallest:
            self._smallest = len(encoded)
            self.failure = describe_error(error)
            self.failure.input = case.describe()
            self.failure.case = msgspec.json.decode(encoded)
            self.failure.output = self.host.example_output()

    def try_each(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if not self.is_over and self.fails(case) and self.check.shrinks:
                self.shrink(case)

    def shrink(self, case: Case) -> None:
        """Step to a smaller failing variant for as long as there is one."""
        case = shrink(case, self.fails, self._shrink_until)
        # Whatever is left in the smallest input is needed, so its trait would help.
        is_smallest = time.monotonic() < self._shrink_until
        if is_smallest and self.failure and self.failure.kind == "exception" and case.excuses():
            self.failure.trait = f"{case.excuses()[0]}=True"

    def search(self, examples: int) -> None:
        """Let Hypothesis draw cases, and shrink the first that fails."""
        if self.is_over or self.check.cases is None:
            return

        @hypothesis.seed(zlib.crc32(self.check.id.encode()) + (self.host.options.seed << 32))
        @explicit_settings(examples)
        @hypothesis.given(self.check.cases(self.host.pipeline.shape))
        def attempt(case: Case) -> None:
            set_aside = self._set_aside
            failed = self.fails(case)
            # Hypothesis shrinks in small steps, so a slow hook would leave no time for bold ones.
            has_own_steps = type(case).smaller is not Case.smaller
            reserved = self.host.options.shrink_seconds * _OWN_SHRINKING * has_own_steps
            if self.unrunnable or time.monotonic() >= self._shrink_until - reserved:
                raise _Stop
            if failed:
                raise _Falsified
            hypothesis.assume(self._set_aside == set_aside)  # So that another is drawn for it.

        # A fault that depends on earlier calls looks flaky to Hypothesis; it is recorded already.
        with contextlib.suppress(_Stop, _Falsified, Flaky, Unsatisfiable):
            attempt()
        if self.failure is not None:
            self.shrink(msgspec.convert(self.failure.case, self.check.case_type))

    def result(self) -> CheckResult:
        outcome: Outcome = "passed"
        reason, applies = "", True
        tried = self.passed + self.inconclusive.total()
        if self.failure is not None:
            outcome = "failed"
        elif self.unrunnable is not None:
            outcome, (reason, applies) = "skipped", self.unrunnable
        elif self._no_evidence and not tried:
            outcome, reason, applies = "skipped", self._no_evidence, False
        elif not self.passed or self.passed < _LEAST_CONCLUSIVE * tried:
            commonest = self.inconclusive.most_common(1)
            outcome, reason = "skipped", commonest[0][0] if commonest else "it has no input to try"
        return CheckResult(
            self.check.id,
            self.check.suite,
            outcome,
            self.check.rule,
            examples=self.passed + (self.failure is not None),
            seconds=round(time.perf_counter() - self._started, 3),
            reason=clipped(reason),
            failure=self.failure,
            warnings=list(map(clipped, self.warnings)),
            applies=applies,
            unchecked=list(map(clipped, self.unchecked)),
            loaders=self.loaders,
        )


def explicit_settings(examples: int) -> hypothesis.settings:
    """Settings that inherit nothing from the team's Hypothesis profile or from `CI`."""
    return hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=False,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
        print_blob=False,
        backend="hypothesis",
    )


def run_check(host: Host, check_id: str, saved: Sequence[Any] = ()) -> CheckResult:
    """Run a check in full. `saved` holds the cases of earlier failures, which go first."""
    host.begin_example()
    host.settle_imports()
    check, shape = host.check(check_id), host.pipeline.shape
    earlier = [msgspec.convert(case, check.case_type) for case in saved]
    earlier = [case for case in earlier if case.fits(shape)]
    drawn = math.ceil(check.examples * EFFORT[host.options.profile]) if check.cases else 0
    if absent := libraries.first_absence(check.libraries):
        return CheckResult(check.id, check.suite, "skipped", check.rule, reason=absent)
    fixed = list(check.pinned(shape)) if check.pinned else []
    if check.from_data and host.data:
        fixed += check.from_data(shape, host.data)
    trial = Trial(host, check, len(earlier) + drawn + len(fixed))
    for case in earlier:
        if not trial.is_over:
            trial.fails(case)
    trial.search(drawn)
    trial.try_each(fixed)
    if trial.failure is not None and trial.failure.kind == "exception":
        # One crash at an edge would be all that any check of the hook says, and hide worse.
        beyond = Trial(host, check, len(fixed), past_exceptions=True)
        beyond.try_each(fixed)
        if beyond.failure is not None and beyond.failure.kind == "rule":
            trial.failure = beyond.failure
    return trial.result()


def run_case(host: Host, check_id: str, saved: Any) -> CheckResult:
    """Run a check on one saved case alone."""
    check = host.check(check_id)
    case = msgspec.convert(saved, check.case_type)
    trial = Trial(host, check)
    if absent := libraries.first_absence(check.libraries):
        trial.unrunnable = absent, True
    elif not (check.applies(host.pipeline.shape) and case.fits(host.pipeline.shape)):
        trial.unrunnable = "the case does not fit this pipeline's hooks, arguments or traits", True
    else:
        trial.fails(case)
    return trial.result()


def absent_library(error: Exception) -> str | None:
    thrown = error.error if isinstance(error, HookError) else error
    return libraries.absence(thrown.name) if isinstance(thrown, ModuleNotFoundError) else None


def _abort_unless_theirs(error: Exception) -> None:
    """A hook is not to blame for a full disk, nor for what the machine refuses our own code."""
    if isinstance(error, HookError):
        thrown = root_cause(error.error)
        if isinstance(thrown, RunAborted) or is_out_of_room(thrown):
            raise as_usage_error(thrown)
    elif isinstance(error, UsageError) or is_machine_fault(error):
        raise as_usage_error(error)


def describe_error(error: Exception) -> Failure:
    """Turn what a check raised into a failure."""
    _abort_unless_theirs(error)
    if isinstance(error, HookError):
        return Failure(
            "exception", error.message, error.cause, traceback=error.trace, hook=error.hook
        )
    if isinstance(error, Violation):
        return Failure(
            "rule",
            error.message,
            error.cause,
            expected="" if error.expected is None else brief(error.expected, 600),
            actual="" if error.actual is None else brief(error.actual, 600),
            trait=error.trait or "",
            traceback=error.trace,
            picture=error.picture,
        )
    return Failure(
        "crash",
        "the check could not use what the hook returned: "
        f"{type(error).__name__}: {words_of(error)}",
        "the result is not of the form that the hook must return. If it is, report this to "
        "pipecert as a bug.",
        traceback=format_frames(traceback.extract_tb(error.__traceback__)[1:]),
    )
