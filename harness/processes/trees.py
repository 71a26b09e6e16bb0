"""End a process with everything that it started."""

from __future__ import annotations

import os
import re
import shutil
import signal
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import psutil

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_SHARED_MEMORY, _FORKS_FILE = "/dev/shm", "forks"
_OWNER = re.compile(r"(?:__KMP_REGISTERED_LIB|torch)_(\d+)_")
_TRACKER_SECONDS, _WATCH_SECONDS = 1.0, 0.1


def kill_tree(pid: int) -> None:
    """Kill `pid`, its descendants, and the process group that it leads, if it leads one.

    The group holds the orphans, and the descendants include those with sessions of their own, as
    torchrun's ranks are.
    """
    doomed, trackers = [pid], []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        root.suspend()  # So that it starts no other meanwhile.
        descendants = root.children(recursive=True)
        trackers = list(filter(_is_resource_tracker, descendants))
        doomed += [process.pid for process in descendants if process not in trackers]
    for each in doomed:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(each, signal.SIGKILL)
    give_up_at = time.monotonic() + _TRACKER_SECONDS
    while any(map(_is_resource_tracker, trackers)) and time.monotonic() < give_up_at:
        time.sleep(0.005)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    _remove_shared_memory(doomed)


def _is_resource_tracker(process: psutil.Process) -> bool:
    """multiprocessing's helper, which frees semaphores and then exits once its clients are gone."""
    with suppress(psutil.Error):
        return any("multiprocessing.resource_tracker" in word for word in process.cmdline())
    return False


def _remove_shared_memory(pids: Container[int]) -> None:
    """What LLVM's OpenMP and torch leave behind in a process that is killed, or is a fork."""
    with suppress(OSError):
        for name in os.listdir(_SHARED_MEMORY):  # noqa: PTH208
            if (found := _OWNER.match(name)) and int(found[1]) in pids:
                Path(_SHARED_MEMORY, name).unlink(missing_ok=True)


def note_forks(folder: Path) -> None:
    """Have each fork of this process leave its id in `folder`, for `clear_away`."""

    def note() -> None:
        with suppress(OSError), (folder / _FORKS_FILE).open("a") as file:
            file.write(f"{os.getpid()}\n")

    note()
    os.register_at_fork(after_in_child=note)


def clear_away(folder: Path) -> None:
    """Delete a dead child's folder, and the shared memory of forks that ended before it did."""
    with suppress(OSError, ValueError):
        noted = map(int, (folder / _FORKS_FILE).read_bytes().split())
        _remove_shared_memory({pid for pid in noted if not psutil.pid_exists(pid)})
    shutil.rmtree(folder, ignore_errors=True)


class Janitor:
    """A process that ends `pid`'s tree and deletes `folders` if this one dies, even by SIGKILL."""

    def __init__(self, pid: int, folders: list[Path]) -> None:
        parent, (heard, told) = os.getpid(), os.pipe()
        self._pid = os.fork()
        if self._pid:
            os.close(told)
            with os.fdopen(heard, "rb", 0) as pipe:
                pipe.read(1)  # Until then, what kills this process would kill the janitor too.
            return
        try:
            os.setsid()  # A signal to the parent's group must not reach it.
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)
            with suppress(BrokenPipeError):
                os.write(told, b".")
            while os.getppid() == parent:
                time.sleep(_WATCH_SECONDS)
            kill_tree(pid)
            _remove_shared_memory([parent])
            time.sleep(_WATCH_SECONDS)  # A dying process can still finish a write.
            for folder in folders:
                clear_away(folder)
        finally:
            os._exit(0)

    def dismiss(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)


def describe_exit(code: int | None) -> str:
    """A process's exit code in words."""
    if code is None:
        return "stopped answering"
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"
