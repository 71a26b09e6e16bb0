"""The usual torch loader, in parts that a broken one can replace."""

from torch import Generator
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from tests.correct.mapper._by_hand import Mapper


class Images(Dataset):
    def __init__(self, records, is_train, mapper=Mapper):
        self.records, self.is_train, self.mapper = records, is_train, mapper

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        return self.mapper()(self.records[index], self.is_train)


class Job:
    def __init__(self, records, is_train, batch_size, workers, rank, world_size, seed):
        self.records, self.is_train, self.batch_size = records, is_train, batch_size
        self.workers, self.rank, self.world_size, self.seed = workers, rank, world_size, seed

    def dataset(self):
        return Images(self.records, self.is_train)

    def training_sampler(self):
        return DistributedSampler(self.records, self.world_size, self.rank, seed=self.seed)

    def validation_sampler(self):
        return range(self.rank, len(self.records), self.world_size)

    def options(self):
        return {
            "sampler": self.training_sampler() if self.is_train else self.validation_sampler(),
            "batch_size": self.batch_size // self.world_size,
            "num_workers": self.workers,
            "collate_fn": list,
            "generator": Generator().manual_seed(self.seed * self.world_size + self.rank),
        }

    def loader(self):
        return DataLoader(self.dataset(), **self.options())
