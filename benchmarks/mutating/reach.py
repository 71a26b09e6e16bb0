"""Which lines of the copy each input runs, in this process and in DataLoader workers."""

import sys
from pathlib import Path
from types import CodeType

Lines = frozenset[tuple[str, int]]

_TOOL = sys.monitoring.COVERAGE_ID


class Reach:
    """Traces from its construction until the process ends."""

    def __init__(self, copy: Path, log: Path) -> None:
        self._prefix = f"{copy}/"
        self._seen: set[tuple[str, int]] = set()
        # Forked workers end without notice, so each line goes to a shared file at once.
        self._log = log.open("a+b", buffering=0)
        events = sys.monitoring.events
        sys.monitoring.use_tool_id(_TOOL, "reach")
        sys.monitoring.register_callback(_TOOL, events.PY_START, self._on_start)
        sys.monitoring.register_callback(_TOOL, events.LINE, self._on_line)
        sys.monitoring.set_events(_TOOL, events.PY_START)

    def take(self) -> Lines:
        """The lines that ran since the last call."""
        self._log.seek(0)
        entries = map(str.split, self._log.read().decode().splitlines())
        self._log.truncate(0)
        self._seen.clear()
        return frozenset((sys.intern(file), int(line)) for file, line in entries)

    def _on_start(self, code: CodeType, _offset: int) -> object:
        if code.co_filename.startswith(self._prefix):
            sys.monitoring.set_local_events(_TOOL, code, sys.monitoring.events.LINE)
        return sys.monitoring.DISABLE

    def _on_line(self, code: CodeType, line: int) -> None:
        if (code.co_filename, line) not in self._seen:
            self._seen.add((code.co_filename, line))
            self._log.write(f"{code.co_filename.removeprefix(self._prefix)} {line}\n".encode())
