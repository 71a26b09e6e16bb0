"""An iterable dataset in which each worker of each rank takes its own places of one order."""

import itertools

import numpy as np
from torch.utils.data import IterableDataset, get_worker_info

from tests.correct.loader._parts import Job
from tests.correct.mapper._by_hand import Mapper


class Stream(IterableDataset):
    def __init__(self, job):
        self.job = job

    def __iter__(self):
        job, info = self.job, get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        first, step = job.first_place(worker, workers), job.world_size * workers
        for index in itertools.islice(job.order(), first, None, step):
            yield Mapper()(job.records[index], job.is_train)


class StreamJob(Job):
    def first_place(self, worker, workers):
        return self.rank * workers + worker

    def order(self):
        if not self.is_train:
            return range(len(self.records))
        rng = np.random.default_rng(self.seed)
        return (index for _ in itertools.count() for index in rng.permutation(len(self.records)))

    def dataset(self):
        return Stream(self)

    def options(self):
        return {**super().options(), "sampler": None}
