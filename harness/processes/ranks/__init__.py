"""Run a function once for every rank: in this process if that will do, else in a real group."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from pipecert.harness.checks import global_rng
from pipecert.harness.checks.run import Run
from pipecert.harness.checks.violations import HookError
from pipecert.harness.processes.child import set_environment
from pipecert.harness.processes.fresh import called_afresh
from pipecert.harness.processes.ranks import group_use
from pipecert.harness.processes.ranks.group import GlooGroup, group_of, torchrun_variables

P = ParamSpec("P")
T = TypeVar("T")

# Hooks that name `rank` and have turned out to ask for the process group all the same.
_NEED_A_GROUP: set[tuple[str, str]] = set()


def on_every_rank(
    run: Run,
    hook: str,
    world_size: int,
    function: Callable[Concatenate[Run, int, int, P], T],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> list[T]:
    """Return `function(run, rank, world_size, ...)` per rank, with `RANK` and `WORLD_SIZE` set.

    `function` calls `hook` through the `run` that it is handed. It is defined at module level, its
    arguments and result can be pickled, and it may be run again from the start. Do not call this
    within `run.inside`: each rank has a time limit of its own.

    A hook that names `rank` and never asks for torch's process group is run here, rank after rank.
    Any other is run in gloo processes, where a rank that hangs or dies raises a `Violation`.
    """
    identity = run.pipeline.target, hook
    as_rank = partial(_as_rank, world_size, function, args, kwargs)
    while _runs_without_a_group(run, hook):
        was_watched = group_use.watch()
        try:
            results = [as_rank(rank, run) for rank in range(world_size)]
        except Exception:
            if _can_be_trusted(identity, was_watched):
                raise
        else:
            if _can_be_trusted(identity, was_watched):
                return results
    return group_of(run, world_size).call(run, as_rank)


def on_ranks_apart(
    run: Run,
    hook: str,
    world_size: int,
    function: Callable[Concatenate[Run, int, int, P], T],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> list[T]:
    """As `on_every_rank`, which has to come first, but the ranks do not share one interpreter.

    So, as under torchrun, they hash strings differently and each import the pipeline anew.
    """
    as_rank, last = partial(_as_rank, world_size, function, args, kwargs), world_size - 1
    if not _runs_without_a_group(run, hook):
        with closing(GlooGroup(run, world_size, fresh=True)) as group:
            return group.call(run, as_rank)
    results = [as_rank(rank, run) for rank in range(last)]
    return [*results, called_afresh(run, f"rank {last} of {world_size}", partial(as_rank, last))]


def _runs_without_a_group(run: Run, hook: str) -> bool:
    return run.shape.names(hook, "rank") and (run.pipeline.target, hook) not in _NEED_A_GROUP


def _can_be_trusted(identity: tuple[str, str], was_watched: bool) -> bool:
    """Whether the ranks that were just run here behaved as they would in a group."""
    if group_use.was_missed():
        _NEED_A_GROUP.add(identity)
        return False
    return was_watched or "torch" not in sys.modules  # Else the hook has just imported torch.


def _as_rank(
    world_size: int, function: Callable[..., T], args: Any, kwargs: Any, rank: int, run: Run
) -> T:
    variables = torchrun_variables(rank, world_size)
    before = {name: os.environ.get(name) for name in variables}
    set_environment(variables)
    try:
        return function(run, rank, world_size, *args, **kwargs)
    except HookError as error:
        if world_size > 1:
            error.message = f"on rank {rank} of {world_size}, {error.message}"
        raise
    finally:
        set_environment(before)


def seed_as_trainer(run: Run, seed: int, rank: int) -> None:
    """Seed the global generators as `sampler_seeding` says: alike on all ranks, or differently."""
    is_shared = run.traits.sampler_seeding == "global_same"
    global_rng.seed_all(seed if is_shared else seed + rank)
