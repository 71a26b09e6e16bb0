"""A sound loader of shards, in steps that the faults replace."""

import math
import random
import tarfile

from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from pipecert.reference_impl.upsampling import check_upsampling


def keys_in(shard):
    with tarfile.open(shard) as tar:
        return [name.removesuffix(".txt") for name in tar.getnames() if name.endswith(".txt")]


class Shards(IterableDataset):
    context = None
    persistent = False

    def __init__(self, **settings):
        vars(self).update(settings)
        self.shards = [shard for source in self.sources for shard in source]
        self.check()

    def check(self):
        check_upsampling(self.is_train, self.resampled, self.factors, len(self.sources))

    def weights(self):
        factors = self.factors or [1] * len(self.sources)
        return [f for f, source in zip(factors, self.sources, strict=False) for _ in source]

    def place(self):
        """This rank and this worker, each with how many there are."""
        info = get_worker_info()
        return self.rank, self.world_size, *((info.id, info.num_workers) if info else (0, 1))

    def draw_seed(self, rank, worker):
        return self.seed, self.epoch, rank, worker

    def order(self):
        if not self.is_train:
            return self.shards
        return random.Random(f"{self.seed} {self.epoch}").sample(self.shards, len(self.shards))

    def own_shards(self):
        rank, ranks, worker, workers = self.place()
        if not (self.is_train and self.resampled):
            return self.order()[rank::ranks][worker::workers]
        generator = random.Random(str(self.draw_seed(rank, worker)))
        count = math.ceil(len(self.shards) / ranks / workers)
        return generator.choices(self.shards, self.weights(), k=count)

    def samples(self):
        return [key for shard in self.own_shards() for key in keys_in(shard)]

    def __iter__(self):
        keys = self.samples()
        return iter([keys[start : start + 32] for start in range(0, len(keys), 32)])


def hook_of(kind):
    def make_shard_loader(sources, is_train, resampled, factors, workers, rank, world_size, seed):
        settings = {"is_train": is_train, "resampled": resampled, "factors": factors, "seed": seed}
        dataset = kind(sources=sources, rank=rank, world_size=world_size, **settings)
        options = {"multiprocessing_context": kind.context, "persistent_workers": kind.persistent}
        loader = DataLoader(dataset, None, num_workers=workers, **(options if workers else {}))

        def keys(epoch):
            dataset.epoch = epoch
            return [key for batch in loader for key in batch]

        return keys

    return make_shard_loader
