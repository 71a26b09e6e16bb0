"""The subprocess that keeps the pipeline loaded, with its output and files kept to itself."""

from __future__ import annotations

import shutil
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from functools import partial
from pathlib import Path

from pipecert.harness.checks.results import Failure
from pipecert.harness.coco.team_data import DataSample
from pipecert.harness.engine.host import OUTPUT_FILE, TRASH, Host, read_case, read_output
from pipecert.harness.engine.options import Options
from pipecert.harness.processes.child import Child, ChildLost

_MOST_OUTPUT_BYTES = 1 << 20


@dataclass
class WorkerLost(ChildLost):
    """With the encoded case that the worker was at, and what it had printed."""

    case: bytes
    output: str

    def __reduce__(self) -> tuple[type[WorkerLost], tuple[object, ...]]:
        return type(self), astuple(self)

    def as_failure(self) -> Failure:
        failure = Failure("hang" if self.hung else "crash", self.message(), self.cause)
        failure.hook, failure.traceback, failure.output = self.activity, self.stack, self.output
        return failure


class Worker(Child[Host]):
    def __init__(
        self, options: Options, data: list[DataSample] | None = None, home: Path | None = None
    ) -> None:
        self.options = options
        self.data = data or []
        super().__init__(partial(Host, options, self.data), options.timeout, home=home)

    @property
    def is_ready(self) -> bool:
        """Each look also drops all but the end of a long output, as from a loop that prints.

        And it deletes the folders of past examples, which on some disks takes longer than they do.
        """
        with suppress(OSError):
            for folder in (self.folder / TRASH).iterdir():
                shutil.rmtree(folder, ignore_errors=True)
            if (path := self.folder / OUTPUT_FILE).stat().st_size > _MOST_OUTPUT_BYTES:
                path.write_text(read_output(self.folder) + "\n", encoding="utf-8")
        return super().is_ready

    def loss(self) -> WorkerLost:
        case, output = read_case(self.folder), read_output(self.folder)
        return WorkerLost(**asdict(super().loss()), case=case, output=output)
