"""Call the pipeline in another interpreter, as another rank or a restarted job would.

One such interpreter imports the pipeline and never calls it. Each call gets a fork of that one,
so a training stack is imported there only once.
"""

from __future__ import annotations

import atexit
import multiprocessing
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from pipecert.harness.checks.run import Run
from pipecert.harness.processes.child import ChildLost
from pipecert.harness.processes.replica import Replica, import_all

P = ParamSpec("P")
T = TypeVar("T")

_SLOW_IMPORTS = ("torch", "torchvision", "detectron2.data", "transformers")

_ORIGINS: dict[str, Replica] = {}
os.register_at_fork(after_in_child=_ORIGINS.clear)


def in_fresh_process(
    run: Run, hook: str, function: Callable[Concatenate[Run, P], T], *args: P.args, **kw: P.kwargs
) -> T:
    """`function(run, ...)` with nothing cached, and with Python's hashes seeded otherwise."""
    return called_afresh(run, f"a new interpreter for {hook}", partial(_call, function, args, kw))


def called_afresh(run: Run, who: str, function: Callable[[Run], T]) -> T:
    """As `in_fresh_process`. `who` names the process in a failure."""
    if origin := _ORIGINS.get(run.pipeline.target):
        with suppress(ChildLost):  # The next call starts another.
            origin.receive()
    else:
        origin = _ORIGINS[run.pipeline.target] = Replica(run, who, fresh=True)
    origin.who = who
    origin.ask(run, partial(_in_a_fork, who, function), shares_files=False)
    try:
        result: T = origin.result(run)
    except BaseException:
        _ORIGINS.pop(run.pipeline.target).close()
        raise
    # While other checks run, it imports what the hooks have turned out to import lazily.
    slow = [name for name in _SLOW_IMPORTS if name in sys.modules]
    origin.send(_import_ahead, slow)
    return result


def _in_a_fork(who: str, function: Callable[[Run], T], run: Run) -> T:
    # A fork would otherwise start DataLoader workers by forking, whatever the platform's default.
    method = multiprocessing.get_start_method(allow_none=True)
    prepare = partial(multiprocessing.set_start_method, method, force=True)
    with Replica(run, who, fresh=False, prepare=prepare) as fork:
        fork.ask(run, function, shares_files=False)
        result: T = fork.result(run)
        return result


def _import_ahead(_run: Run, names: list[str]) -> None:
    import_all(names)


def _call(function: Callable[..., T], args: Any, kwargs: Any, run: Run) -> T:
    return function(run, *args, **kwargs)


@atexit.register
def _close_origins() -> None:
    while _ORIGINS:
        _ORIGINS.popitem()[1].close()
