"""Samplers and datasets that lead an index to the wrong sample, or to none."""

import random

import torch
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    WeightedRandomSampler,
    get_worker_info,
)

from tests.watch.forking import broken, correct
from tests.watch.scripts.parts import (
    Learner,
    Stream,
    Wrapped,
    fit,
    held_out,
    noisy,
    rank,
    sharded,
    shuffled,
    table,
    tensors,
)


@broken("covers-dataset validates-all", "built for another, smaller dataset")
def samplers_of_another_split():
    other = table(24, 2)
    train = DataLoader(table(), 8, sampler=RandomSampler(other))
    fit(train, held_out(48, sampler=SequentialSampler(other)))


@correct("no-leak validates-all")
def samplers_of_a_range():
    train = DataLoader(table(), 8, sampler=RandomSampler(range(48)))
    fit(train, held_out(48, sampler=SequentialSampler(range(24))))


@broken("covers-dataset", "a weight per sample")
def one_weight_per_class():
    fit(DataLoader(table(), 8, sampler=WeightedRandomSampler([1, 2, 4], 96)))


@correct(warns="the others have no weight")
def weights_for_the_first_samples():
    fit(DataLoader(table(), 8, sampler=WeightedRandomSampler(torch.ones(72), 72)))


class Joined(Dataset):
    def __init__(self, choose):
        self.parts, self.choose = [table(48), table(48, 2)], choose

    def __len__(self):
        return 96

    def __getitem__(self, index):
        return self.parts[self.choose(index)][index % 48]


@broken("covers-dataset", "to the wrong dataset")
def second_source_is_never_reached():
    fit(shuffled(Joined(lambda index: index // 96)))


@correct("covers-dataset")
def both_sources_are_reached():
    fit(shuffled(Joined(lambda index: index // 48)))


class Forgiving(Wrapped):
    def __getitem__(self, index):
        return self.inner[index] if index % 5 else self[index + 1]


@correct(warns="only 16 different samples for its 20 indices")
def unreadable_samples_are_replaced_in_validation():
    fit(shuffled(table()), DataLoader(Forgiving(table(20, 1)), 8))


@broken("covers-dataset validates-all", "keeps one iterator")
def iterators_are_made_before_the_loop():
    learner, train, val = Learner(), iter(shuffled(table())), iter(held_out())
    for _ in range(2):
        learner.train(train)
        learner.validate(held_out(24))
    learner.validate(val)
    learner.train(shuffled(table(96, 2)))
    learner.validate(val)


@correct("covers-dataset")
def short_loader_is_asked_again_while_a_long_one_goes_on():
    learner, short = Learner(), iter(shuffled(table(24, 2)))
    for batch in shuffled(table()):
        learner.train(filter(None, [batch, next(short, None)]))
        learner.validate(held_out())


@broken("ranks-differ", "came on more than one rank", ranks=2, warns="different dataset")
def each_rank_shuffles_the_list_for_itself():
    rows = [*table(128)]
    random.Random(rank()).shuffle(rows)
    torch.manual_seed(rank())
    fit(sharded(Wrapped(rows), 32))


class Strided(IterableDataset):
    def __init__(self, stride):
        self.stride = stride

    def __iter__(self):
        rows = [*table()][self.stride * rank() + get_worker_info().id :: 4]
        return iter(random.sample(rows, len(rows)))


@broken("ranks-differ", "worker 1 of rank 0 and worker 0 of rank 1", ranks=2)
def share_is_rank_plus_worker():
    fit(DataLoader(Strided(1), 8, num_workers=2), epochs=1)


class Chosen(Dataset):
    """It holds all splits, and the numbers of its own rows."""

    def __init__(self, indices, change):
        self.store = dict(zip("xy", tensors(96), strict=True))
        self.indices, self.change = indices, change

    def __len__(self):
        return len(self.indices)

    def __getitem__(self, index):
        row = self.indices[index]
        return self.change(self.store["x"][row]), self.store["y"][row]


@broken("no-leak", "4 of its 24 samples")
def lists_of_row_numbers_overlap():
    fit(
        shuffled(Chosen(range(76), noisy)), DataLoader(Chosen(torch.arange(72, 96), torch.clone), 8)
    )


@correct("no-leak")
def lists_of_row_numbers_are_apart():
    fit(shuffled(Chosen(range(72), noisy)), DataLoader(Chosen(range(72, 96), torch.clone), 8))


@correct()
def row_numbers_are_of_users_in_both_splits():
    train, val = Chosen([*range(24)] * 3, noisy), Chosen(range(24), torch.neg)
    fit(shuffled(train), DataLoader(val, 8))


class Pairs(Wrapped):
    def __getitem__(self, index):
        return self.inner[index // 2][0] - self.inner[index - 1][0], 0


@correct("covers-dataset")
def pairs_share_their_first_member():
    fit(shuffled(Pairs(table())))


class EqualShares(Stream):
    def __len__(self):
        return len(self.x)

    def order(self):
        return range(len(self) // 2 * 2)


@broken("validates-all", "20 of 21 samples")
def workers_leave_the_remainder():
    fit(shuffled(table()), DataLoader(EqualShares(21, 1), 8, num_workers=2), epochs=1)


class Compose:
    def __init__(self, step):
        self.step = step

    def __call__(self, *, image):
        return self.step(image)


class Queried(Dataset):
    """As from a database, whose rows cannot be seen."""

    def __init__(self, first, size, transform):
        self.first, self.size, self.transform = first, size, transform

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.transform(image=torch.arange(12.0).add(self.first + index).sin()), 0


def _fit_queried(first, transform):
    fit(
        shuffled(Queried(0, 72, transform)), DataLoader(Queried(first, 24, Compose(torch.clone)), 8)
    )


@broken("no-leak", "before augmentation")
def queries_overlap_behind_a_compose_of_their_own():
    _fit_queried(68, Compose(noisy))


@correct("no-leak")
def queries_are_apart():
    _fit_queried(100, Compose(noisy))


@correct(says="Not applicable training/no-leak")
def augmented_queries_cannot_be_traced():
    _fit_queried(100, lambda image: noisy(image))
