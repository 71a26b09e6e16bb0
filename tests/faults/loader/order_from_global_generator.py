"""The shuffle reads torch's global generator, and no trait says so."""

import torch

from tests.correct.loader._parts import Job

CAUGHT_BY = "loader/seed-fixes-batches"
SAYS = "sampler_seeding"


class Broken(Job):
    def training_sampler(self):
        return torch.randperm(len(self.records))[self.rank :: self.world_size].tolist()


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
