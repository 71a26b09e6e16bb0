"""What a check is handed for one example: the way to call the team's hooks."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from pipecert.harness.checks.fed import Fed
from pipecert.harness.checks.heartbeat import Heartbeat
from pipecert.harness.checks.profiles import DEFAULT_PROFILE, ProfileName
from pipecert.harness.checks.violations import HookError, Inconclusive, NotApplicable, Violation
from pipecert.harness.contract.hooks import HOOKS
from pipecert.harness.contract.pipeline import Pipeline


class Run:
    """One example's access to the pipeline, under the time limit."""

    def __init__(
        self,
        pipeline: Pipeline,
        heartbeat: Heartbeat,
        scratch: Path,
        *,
        profile: ProfileName = DEFAULT_PROFILE,
        alpha: float | None = None,
    ) -> None:
        self.pipeline = pipeline
        self.shape = pipeline.shape
        self.traits = pipeline.shape.traits
        self.profile = profile
        self.scratch = scratch  # Lasts as long as the process, for inputs that examples share.
        self.warnings: list[str] = []
        self.unchecked_parts: list[str] = []
        self.loaders: list[Fed] = []
        self.heartbeat = heartbeat
        self._alpha = alpha
        self._folders: list[Path] = []

    @property
    def alpha(self) -> float:
        """The chance of a false alarm that this example may spend, over all its tests."""
        if self._alpha is None:
            raise RuntimeError("only a check declared with statistical=True has an alpha")
        return self._alpha

    @cached_property
    def workdir(self) -> Path:
        """The hooks' own scratch folder, the same for all calls within this example."""
        return self.new_folder()

    def new_folder(self) -> Path:
        """An empty folder that lasts for this example, for the check's own input files."""
        self._folders.append(Path(tempfile.mkdtemp(dir=self.scratch)))
        return self._folders[-1]

    def call(self, hook: str, /, **offered: Any) -> Any:
        """Call `hook` with those offered arguments that it names, and `workdir` if it does."""
        if self.shape.names(hook, "workdir"):
            offered.setdefault("workdir", self.workdir)
        with self.inside(hook):
            return self.pipeline.call(hook, **offered)

    def rejection(self, hook: str, /, **offered: Any) -> HookError | None:
        """Call a hook that is asked to refuse bad input, and return the refusal if it does."""
        try:
            self.call(hook, **offered)
        except HookError as refusal:
            if refusal.is_refusal:
                return refusal
            raise
        return None

    @contextmanager
    def inside(self, hook: str) -> Iterator[None]:
        """Run the team's code, such as a loop over a sampler: timed, and errors are `hook`'s."""
        outer = self.heartbeat.enter(hook, HOOKS[hook].slowness)
        try:
            yield
        except (Violation, Inconclusive, NotApplicable):
            raise
        except BaseException as error:
            raise HookError(hook, error) from error
        finally:
            self.heartbeat.leave(outer)

    def time_limit(self, hook: str) -> float:
        """The seconds after which one `call` or `inside` block of `hook` is killed."""
        return self.heartbeat.seconds * HOOKS[hook].slowness

    def warn(self, text: str) -> None:
        """Add a warning to the report. Equal texts are shown once, so leave the input out."""
        self.warnings.append(text)

    def unchecked(self, part: str) -> None:
        """Have the verdict name what no rule looks at, such as "map_record's field 'sem_seg'"."""
        self.unchecked_parts.append(part)

    def close(self, into: Path | None = None) -> None:
        """Delete this example's folders, or move them `into` one that another process empties."""
        for folder in self._folders:
            with suppress(OSError):
                if into is not None:
                    folder.rename(into / folder.name)
                    continue
            shutil.rmtree(folder, ignore_errors=True)
