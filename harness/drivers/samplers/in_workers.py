"""Read a sampler that runs inside DataLoader workers."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipecert.harness.checks.violations import NoEvidence, Violation, survives_pickling
from pipecert.harness.drivers.samplers.cases import TRAIN
from pipecert.harness.drivers.samplers.job import SamplerJob, SamplerReader
from pipecert.harness.drivers.trials import is_reproducible
from pipecert.harness.order.recording import Pass, Recording

WORKERS = 2


def record_in_workers(job: SamplerJob, start_method: str) -> Recording:
    return job.recording([0], job.on_ranks(_read, start_method))


def _with_worker(item: Any) -> tuple[int, Any]:
    info = sys.modules["torch.utils.data"].get_worker_info()
    # A tensor would be sent as a handle to memory that goes with its worker.
    return info.id, item.tolist() if hasattr(item, "tolist") else item


def _read(job: SamplerJob, rank: int, start_method: str) -> tuple[list[Pass], bool]:
    reader, data = job.start(rank), sys.modules.get("torch.utils.data")
    assert isinstance(reader, SamplerReader)
    if data is None or not isinstance(reader.source, data.IterableDataset):
        raise NoEvidence("the sampler is no IterableDataset, so it does not run in workers")
    reader.set_epoch(0)
    # Spawning is slow, and one rank that believes itself to be rank 0 is enough.
    method = start_method if rank == job.world_size - 1 else "fork"
    if method == "spawn" and not survives_pickling(reader.source):
        job.warn("gives a sampler that cannot be pickled, and so not run in spawned workers")
        method = "fork"
    most = 4 * job.case.size
    options = {"num_workers": WORKERS, "collate_fn": _with_worker, "batch_size": None}
    with job.run.inside(TRAIN):
        loader = data.DataLoader(reader.source, multiprocessing_context=method, **options)
        items = list(itertools.islice(loader, most))
    drawn, workers = reader.checked([item for _, item in items]), [who for who, _ in items]
    each = np.array(workers, np.int64).repeat(1 if drawn.batch_sizes is None else drawn.batch_sizes)
    return [Pass(drawn.samples, len(items) < most, workers=each)], False


def warn_of_late_rank(job: SamplerJob) -> None:
    """detectron2 iterates a plain infinite sampler in its workers too. Other trainers do not."""
    if job.run.shape.names(TRAIN, "rank") or "torch" not in sys.modules:
        return
    if any(job.on_ranks(_needs_group_to_iterate)) and is_reproducible(job):
        job.warn(
            "gives a sampler that asks the process group while it is iterated. In a spawned "
            "DataLoader worker, where detectron2 runs samplers, there is none; read the rank in "
            "__init__"
        )


def _needs_group_to_iterate(job: SamplerJob, rank: int) -> bool:
    """Whether an infinite sampler, once built, draws otherwise where there is no process group."""
    reader = job.start(rank)
    reader.begin(0)
    if (expected := reader.rest(job.most)).ended:
        return False
    reader = job.start(rank)
    reader.set_epoch(0)
    try:
        with _without_group():
            reader.open()
            return not reader.take(job.most).equals(expected)
    except Violation:
        return True


@contextlib.contextmanager
def _without_group() -> Iterator[None]:
    """As in a spawned worker, without the seconds that it takes to start one."""
    members = sys.modules["torch.distributed"].GroupMember
    group, members.WORLD = members.WORLD, None
    try:
        yield
    finally:
        members.WORLD = group
