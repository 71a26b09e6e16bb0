"""Real ranks: processes in a gloo group on loopback, kept for as long as they all answer."""

from __future__ import annotations

import atexit
import datetime
import importlib
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, TypeVar

from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import Violation
from pipecert.harness.contract import libraries
from pipecert.harness.processes.child import POLL_SECONDS, ChildLost
from pipecert.harness.processes.replica import Replica, import_all

T = TypeVar("T")

# After one rank has raised, the others may be waiting for it in a collective.
_GRACE_SECONDS = 1.0
# Longer than any hook's time limit, so that a stuck collective is reported as a hang.
_COLLECTIVE_TIMEOUT = datetime.timedelta(hours=1)

_RUNNING: dict[tuple[str, int], GlooGroup] = {}


def group_of(run: Run, world_size: int) -> GlooGroup:
    """The running group of that size, started if there is none."""
    key = run.pipeline.target, world_size
    if key not in _RUNNING or _RUNNING[key].is_closed:
        _RUNNING[key] = GlooGroup(run, world_size)
    return _RUNNING[key]


@atexit.register
def _close_groups() -> None:
    while _RUNNING:
        _RUNNING.popitem()[1].close()


os.register_at_fork(after_in_child=_RUNNING.clear)


def torchrun_variables(rank: int, world_size: int) -> dict[str, str]:
    place, size = str(rank), str(world_size)
    return {"RANK": place, "LOCAL_RANK": place, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}


class GlooGroup:
    def __init__(self, run: Run, world_size: int, *, fresh: bool = False) -> None:
        self.is_closed, self._is_forked = False, not fresh
        # Without torch the ranks are still processes, which learn their place from `RANK`.
        store = None
        if libraries.absence("torch") is None:
            importlib.import_module("torch.distributed")
            store = Path(tempfile.mkdtemp(dir=run.scratch), "store")
        self._ranks = [
            Replica(
                run,
                f"rank {rank} of {world_size}",
                fresh=fresh,
                variables=torchrun_variables(rank, world_size),
                prepare=partial(_join, store, rank, world_size) if store else None,
            )
            for rank in range(world_size)
        ]

    def call(self, run: Run, function: Callable[[int, Run], T]) -> list[T]:
        """`function(rank, run)` on every rank. Of several errors, the lowest rank's is raised."""
        results: dict[int, Any] = {}
        errors: dict[int, Exception] = {}
        waiting, give_up_at = dict(enumerate(self._ranks)), math.inf
        try:
            for rank, replica in waiting.items():
                replica.ask(run, partial(function, rank), shares_files=True)
            while waiting and time.monotonic() < give_up_at:
                wait([replica.pipe for replica in waiting.values()], POLL_SECONDS)
                silent = [replica for replica in waiting.values() if not replica.pipe.poll()]
                if not errors and any(replica.heartbeat.is_overdue for replica in silent):
                    raise _hang(silent)
                for rank in [rank for rank in waiting if waiting[rank].is_ready]:
                    try:
                        results[rank] = waiting[rank].result(run)
                    except Exception as error:
                        if isinstance(error.__cause__, ChildLost):
                            raise
                        errors[rank] = error
                        give_up_at = min(give_up_at, time.monotonic() + _GRACE_SECONDS)
                    del waiting[rank]
        finally:
            if waiting:
                self.close()
        if errors:
            raise errors[min(errors)]
        if self._is_forked:  # What a hook imports lazily, later forks need not import again.
            import_all(name for replica in self._ranks for name in replica.imported)
        return [results[rank] for rank in sorted(results)]

    def close(self) -> None:
        self.is_closed = True
        for replica in self._ranks:
            replica.close()


def _hang(waiting: list[Replica]) -> Violation:
    """A rank inside a collective is more likely the victim than the cause."""
    busy = [replica for replica in waiting if "torch/distributed/" not in replica.stack()]
    blamed = (busy or waiting)[0]
    lost = blamed.loss()
    cause = lost.cause if busy else "a collective that not every rank calls, or not equally often."
    return Violation(lost.message(blamed.who), cause=cause, trace=lost.stack)


def _join(store: Path, rank: int, world_size: int) -> None:
    distributed = importlib.import_module("torch.distributed")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    # gloo announces each connection, which a failure would show as printed by the team's code.
    stdout = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    distributed.init_process_group(
        "gloo",
        store=distributed.FileStore(str(store), world_size),
        rank=rank,
        world_size=world_size,
        timeout=_COLLECTIVE_TIMEOUT,
    )
    os.dup2(stdout, 1)
    os.close(stdout)
    distributed.barrier()  # So that no rank can die while another is still connecting.
