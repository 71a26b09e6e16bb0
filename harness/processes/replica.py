"""The pipeline once more, in a subprocess: as another rank or a restarted job has it."""

from __future__ import annotations

import importlib
import os
import random
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pipecert.harness.checks import global_rng
from pipecert.harness.checks.heartbeat import Heartbeat
from pipecert.harness.checks.profiles import ProfileName
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import HookError, Violation
from pipecert.harness.contract.errors import UsageError
from pipecert.harness.contract.pipeline import Pipeline, load_pipeline
from pipecert.harness.contract.traits import Traits
from pipecert.harness.processes.child import Child, ChildLost

_NEEDS_A_FORK = (
    "the same call works in a fork of pytest's process, so it relies on what a fork inherits: "
    "set-up from conftest.py, or a lambda or local class that DataLoader workers must pickle where "
    "their start method is not fork, as on macOS and from Python 3.14."
)


@dataclass
class _Call:
    function: Callable[[Run], object]
    profile: ProfileName
    traits: Traits
    scratch: Path | None
    workdir: Path | None
    global_seed: int


@dataclass
class _Answer:
    value: Any
    warnings: list[str]
    unchecked: list[str]
    imported: list[str]


class Replica(Child[Run]):
    """It sets `variables`, has or imports the pipeline, and runs `prepare`. `who` names it."""

    def __init__(
        self,
        run: Run,
        who: str,
        *,
        fresh: bool,
        variables: Mapping[str, str] | None = None,
        prepare: Callable[[], None] | None = None,
    ) -> None:
        self.who, self._is_tried_fresh = who, fresh
        self.imported: list[str] = []  # The installed modules that its last call imported.
        pipeline = run.pipeline.target if fresh or sys.platform != "linux" else run.pipeline
        setup = partial(_load, pipeline, variables or {}, prepare)
        super().__init__(setup, run.heartbeat.seconds, fresh=fresh)

    def ask(self, run: Run, function: Callable[[Run], object], *, shares_files: bool) -> None:
        """Begin `function(run)` there, with `run`'s folders if it `shares_files`."""
        scratch, workdir = (run.scratch, run.workdir) if shares_files else (None, None)
        call = _Call(function, run.profile, run.traits, scratch, workdir, random.getrandbits(30))
        self.send(_answer, call)

    def result(self, run: Run) -> Any:
        """What `ask` began. A replica that hangs or dies raises a `Violation`."""
        try:
            answer: _Answer = self.receive()
        except ChildLost as lost:
            raise Violation(lost.message(self.who), cause=lost.cause, trace=lost.stack) from lost
        except UsageError as error:
            raise Violation(f"in {self.who}, {error}", cause=_NEEDS_A_FORK) from None
        except HookError as error:
            if self._is_tried_fresh:
                error.message, error.cause = f"in a new interpreter, {error.message}", _NEEDS_A_FORK
            raise
        run.warnings += answer.warnings
        run.unchecked_parts += answer.unchecked
        self.imported = answer.imported
        return answer.value


def import_all(names: Iterable[str]) -> None:
    for name in names:
        with suppress(Exception):
            importlib.import_module(name)


def _load(
    pipeline: Pipeline | str,
    variables: Mapping[str, str],
    prepare: Callable[[], None] | None,
    heartbeat: Heartbeat,
    folder: Path,
) -> Run:
    os.environ.update(variables)
    loaded = load_pipeline(pipeline) if isinstance(pipeline, str) else pipeline
    if prepare is not None:
        prepare()
    return Run(loaded, heartbeat, folder)


def _answer(first: Run, call: _Call) -> _Answer:
    pipeline = replace(first.pipeline, shape=replace(first.shape, traits=call.traits))
    run = Run(pipeline, first.heartbeat, call.scratch or first.scratch, profile=call.profile)
    if call.workdir is not None:
        run.workdir = call.workdir
    global_rng.seed_all(call.global_seed)
    known = len(sys.modules)
    try:
        value = call.function(run)
    finally:
        run.close()
    imported = [name for name in list(sys.modules)[known:] if _is_installed(name)]
    return _Answer(value, run.warnings, run.unchecked_parts, imported)


def _is_installed(name: str) -> bool:
    return "site-packages" in str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
