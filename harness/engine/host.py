"""The state of a worker process: the loaded pipeline and what its checks share."""

from __future__ import annotations

import gc
import os
import sys
import tempfile
import warnings
from functools import cached_property
from pathlib import Path

from pipecert.harness.checks.declaring import Check, declared_in
from pipecert.harness.checks.heartbeat import Heartbeat
from pipecert.harness.checks.run import Run
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.contract.pipeline import Pipeline, load_pipeline
from pipecert.harness.engine.options import Options

_CASE_FILE = "case.json"
OUTPUT_FILE = "output.txt"
TRASH = "trash"
_MOST_OUTPUT = 2000

# Importing a training stack can take far longer than any one call into it.
_IMPORT_SLOWNESS = 4
_MANY_MODULES = 50


class Host:
    def __init__(
        self, options: Options, data: list[DataSample], heartbeat: Heartbeat, scratch: Path
    ) -> None:
        self.options = options
        self.data = data
        self.heartbeat = heartbeat
        self.scratch = scratch
        self._case_file = (scratch / _CASE_FILE).open("wb", buffering=0)
        self._settled_modules = 0
        (scratch / TRASH).mkdir()
        _isolate(scratch)

    @cached_property
    def pipeline(self) -> Pipeline:
        outer = self.heartbeat.enter("import", _IMPORT_SLOWNESS)
        if str(self.options.root) not in sys.path:  # A configured name is relative to the config.
            sys.path.append(str(self.options.root))
        try:
            return load_pipeline(self.options.pipeline)
        finally:
            self.heartbeat.leave(outer)

    def check(self, check_id: str) -> Check:
        suite = check_id.partition("/")[0]
        return next(check for check in declared_in([suite], Check) if check.id == check_id)

    def new_run(self, alpha: float | None = None) -> Run:
        profile = self.options.profile
        return Run(self.pipeline, self.heartbeat, self.scratch, profile=profile, alpha=alpha)

    def settle_imports(self) -> None:
        """Exempt what large imports made from garbage collection, which would walk it all."""
        if len(sys.modules) > self._settled_modules + _MANY_MODULES:
            self._settled_modules = len(sys.modules)
            gc.collect()
            gc.freeze()

    def begin_example(self, encoded_case: bytes = b"") -> None:
        """Leave the case where the supervisor finds it if this process hangs or dies."""
        self.heartbeat.own_work()
        # One line, written over the last: truncating would cost more than a cheap example does.
        self._case_file.seek(0)
        self._case_file.write(encoded_case + b"\n")
        output = self.scratch / OUTPUT_FILE
        if output.stat().st_size:
            os.truncate(output, 0)

    def example_output(self) -> str:
        sys.stdout.flush()
        sys.stderr.flush()
        return read_output(self.scratch)


def read_case(scratch: Path) -> bytes:
    path = scratch / _CASE_FILE
    return path.read_bytes().partition(b"\n")[0] if path.exists() else b""


def read_output(scratch: Path) -> str:
    """The end of what the team's code printed during the current example."""
    with (scratch / OUTPUT_FILE).open("a+b") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_OUTPUT))
        return file.read().decode(errors="replace").strip()


def _isolate(scratch: Path) -> None:
    """Keep the worker's output, temp files and threads to itself."""
    output = os.open(scratch / OUTPUT_FILE, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout = sys.stderr = os.fdopen(output, "w", 1, "utf-8", "backslashreplace")
    # A team's `filterwarnings = error` must not turn a library's notice into a failure.
    warnings.resetwarnings()
    warnings.simplefilter("ignore")
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(scratch / "hypothesis")
    if (configuration := sys.modules.get("hypothesis.configuration")) is not None:
        configuration.set_hypothesis_home_dir(scratch / "hypothesis")
    # Tiny models gain nothing from threads, and a used thread pool does not survive a fork.
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_num_threads(1)
