"""Workers within a worker: copies of a process that has imported the pipeline and not called it."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterable
from dataclasses import replace

from pipecert.harness.fuzz.assembling import Configuration
from pipecert.harness.fuzz.symptoms import Outcome, loss_symptom, screen, suite_of
from pipecert.harness.fuzz.watching import Watch
from pipecert.harness.host import Host
from pipecert.harness.worker import Worker, WorkerLost


class Sandbox(Worker):
    """Starts in milliseconds, however heavy the imports. A call may take `patience` seconds."""

    _leads_group = False

    def __init__(self, host: Host, patience: float) -> None:
        super().__init__(replace(host.options, timeout=patience), host.data)

    def set_patience(self, seconds: float) -> None:
        if seconds != self._heartbeat.seconds:
            self.close()
            self._heartbeat.seconds = seconds

    def outcome(self, case: Configuration, *, traced: bool = False) -> Outcome:
        try:
            return self.call(_screened, case, traced)
        except WorkerLost as lost:
            return Outcome((loss_symptom(suite_of(case), lost),))

    def _lost(self, *, hung: bool) -> WorkerLost:
        if hung:  # The wait for a stack is saved, since only the final replay shows one.
            return WorkerLost(True, self._heartbeat.activity, "", b"", "", "")
        return super()._lost(hung=False)


def _screened(host: Host, case: Configuration, traced: bool) -> Outcome:
    return screen(host, case, Watch() if traced else None)


def preload(host: Host, modules: Iterable[str]) -> None:
    """Import the pipeline, and the modules that its hooks import when they are first called."""
    _ = host.pipeline
    for name in modules:
        if name not in sys.modules:
            with contextlib.suppress(Exception):  # Some exist only in `sys.modules`.
                importlib.import_module(name)
