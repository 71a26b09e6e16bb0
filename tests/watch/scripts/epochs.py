"""The order of epochs, and the shares of workers."""

import itertools
import queue
import random
import threading
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    IterableDataset,
    RandomSampler,
    Subset,
    get_worker_info,
)

from tests.watch.forking import broken, correct
from tests.watch.scripts.parts import (
    Augmented,
    Learner,
    Stream,
    fit,
    held_out,
    network,
    noisy,
    rank,
    set_epoch,
    sharded,
    shuffled,
    table,
    tensors,
)

STATEFUL = ("torchdata.stateful_dataloader",)


@broken("epochs-differ", "set_epoch(epoch) is never called", ranks=2)
def no_set_epoch():
    fit(sharded(Augmented()), before_epoch=None)


@broken("epochs-differ", "set_epoch(epoch) is never called", batches=3, epochs=2, imports=STATEFUL)
def no_set_epoch_in_a_long_job():
    from torchdata.stateful_dataloader import StatefulDataLoader

    data = table(4000)
    sampler = torch.utils.data.DistributedSampler(data, 1, 0)
    loader = StatefulDataLoader(data, 8, sampler=sampler, num_workers=2, persistent_workers=True)
    fit(loader, held_out(), before_epoch=None, epochs=10**6)


@correct("epochs-differ validation-repeats no-leak", batches=3, epochs=2, ranks=2)
def long_job():
    data = table(4000)
    fit(sharded(data), DataLoader(data, 8), held_out(400), epochs=10**6)


@broken("epochs-differ", "not shuffled")
def unshuffled():
    fit(DataLoader(table(), 8))


@broken("epochs-differ own-randomness", "seeded alike")
def seeded_in_the_loop():
    fit(shuffled(Augmented()), before_epoch=lambda *_: torch.manual_seed(7))


@correct("covers-dataset epochs-differ")
def rebuilt_for_each_epoch():
    learner, data = Learner(), table()
    for _ in range(2):
        learner.train(shuffled(data))


@correct()
def reordered_by_a_subset():
    learner, data = Learner(), table()
    for _ in range(2):
        learner.train(DataLoader(Subset(data, torch.randperm(96).tolist()), 8))


class SelfShuffling(Augmented):
    def set_epoch(self, epoch):
        self.order = np.random.default_rng(epoch).permutation(len(self))

    def __getitem__(self, index):
        return super().__getitem__(self.order[index])


@correct("epochs-differ")
def dataset_shuffles_itself():
    fit(DataLoader(SelfShuffling(transform=torch.clone), 8))


@correct()
def augmented_dataset_shuffles_itself():
    fit(DataLoader(SelfShuffling(), 8))


@correct()
def one_batch_holds_all():
    fit(DataLoader(table(), 96), held_out(), epochs=3)


class Repeating:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        while True:
            yield from self.sampler


def _keep_one_iterator(sampler):
    batches = iter(DataLoader(table(), batch_sampler=Repeating(BatchSampler(sampler, 10, False))))
    in_order = Repeating(BatchSampler(range(20), 8, False))
    learner, val = Learner(), iter(DataLoader(table(20, 1), batch_sampler=in_order))
    for _ in range(3):
        learner.train(itertools.islice(batches, 10))
        learner.validate(itertools.islice(val, 3))


@correct("covers-dataset epochs-differ validates-all validation-repeats")
def one_iterator_for_all_epochs():
    _keep_one_iterator(RandomSampler(range(96)))


@broken("epochs-differ", "in the same order")
def one_iterator_and_one_order():
    _keep_one_iterator(torch.randperm(96).tolist())


@broken("epochs-differ", "itertools.cycle")
def cycled_loader():
    Learner().train(itertools.islice(itertools.cycle(shuffled(table())), 36))


class Buckets:
    """Its `__len__` shuffles, as such samplers' often do."""

    def __init__(self, is_fixed):
        self.is_fixed = is_fixed

    def __iter__(self):
        batches = []
        for bucket in torch.arange(102).view(3, -1):
            members = bucket if self.is_fixed else bucket[torch.randperm(34)]
            batches += members[: 34 if self.is_fixed else 32].split(8 + 9 * self.is_fixed)
        return iter(batches[at].tolist() for at in torch.randperm(len(batches)))

    def __len__(self):
        return len(list(iter(self)))


@correct("covers-dataset epochs-differ")
def buckets_whose_members_change():
    fit(DataLoader(table(102), batch_sampler=Buckets(False)), epochs=3)


@broken("epochs-differ", "the same members")
def buckets_made_once():
    fit(DataLoader(table(102), batch_sampler=Buckets(True)))


@correct("ranks-differ workers-differ covers-dataset epochs-differ", ranks=2)
def stream_by_rank_and_worker():
    fit(DataLoader(Stream(), 8, num_workers=2), held_out())


@broken("workers-differ", "get_worker_info")
def stream_in_every_worker():
    fit(DataLoader(Stream(by_worker=False), 8, num_workers=2))


@broken("workers-differ", "get_worker_info")
def augmented_stream_in_every_worker():
    fit(DataLoader(Stream(by_worker=False, transform=noisy), 8, num_workers=2))


class ShuffledApart(Stream):
    def order(self):
        return torch.randperm(len(self.x))


@broken("workers-differ", "more than one worker")
def workers_shuffle_and_then_divide():
    fit(DataLoader(ShuffledApart(400), 8, num_workers=2))


@correct("workers-differ")
def dataset_holds_each_sample_twice():
    data = Stream(48)
    data.x, data.y = data.x.repeat(2, 1), data.y.repeat(2)
    fit(DataLoader(data, 8, num_workers=2))


@correct("own-randomness")
def augmented_stream():
    fit(DataLoader(Stream(transform=noisy), 8, num_workers=2))


@broken("epochs-differ", "persistent workers keep their copy")
def epoch_does_not_reach_persistent_workers():
    fit(DataLoader(Stream(), 8, num_workers=2, persistent_workers=True))


class Shards(IterableDataset):
    """Files of 12 rows each, read through a shuffle buffer."""

    def __init__(self, choose, buffer):
        self.files = [f"shard-{rank()}-{number}.pt" for number in range(16)]
        self.choose, self.buffer, self.epoch = choose, buffer, 0
        for number, name in enumerate(self.files):
            torch.save(tensors(12, number + 10), Path(name))

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        waiting = []
        for name in self.choose(self.files, self.epoch):
            for row in zip(*torch.load(name), strict=True):
                waiting.append(row)
                if len(waiting) > self.buffer:
                    yield waiting.pop(random.randrange(len(waiting)))
        random.shuffle(waiting)
        yield from waiting


@correct("epochs-differ")
def shards_in_a_new_order():
    fit(DataLoader(Shards(lambda files, epoch: random.Random(epoch).sample(files, 16), 0), 4))


@broken("epochs-differ", "the same order of shards")
def shards_in_one_order():
    fit(DataLoader(Shards(lambda files, _: files, 6), 8))


@broken("epochs-differ", "begin with the same")
def shards_drawn_with_one_seed():
    fit(DataLoader(Shards(lambda files, _: random.Random(0).sample(files, 6), 1000), 8))


def _resample(files, epoch):
    return random.Random(f"{epoch} {rank()} {get_worker_info().id}").choices(files, k=5)


@correct("ranks-differ workers-differ epochs-differ", ranks=2)
def shards_drawn_with_replacement():
    fit(DataLoader(Shards(_resample, 20), 6, num_workers=2), epochs=3)


@correct("epochs-differ covers-dataset", ranks=2, epochs=2)
def trial_step_before_the_first_epoch():
    learner, loader = Learner(), sharded(table(400), 32)
    learner.step(*next(iter(loader)))
    for epoch in itertools.count():
        set_epoch(loader, epoch)
        learner.train(loader)


@correct("epochs-differ")
def two_phases_that_each_count_from_zero():
    loader = sharded(table())
    fit(loader, model=fit(loader).inner)


@broken("epochs-differ", "set_epoch")
def new_optimizer_for_every_epoch():
    model, loader = network(), sharded(table())
    for _ in range(3):
        Learner(model).train(loader)


def _in_a_thread(loader, ahead):
    batches = queue.Queue(ahead)
    threading.Thread(target=lambda: [*map(batches.put, itertools.chain(loader, [None]))]).start()
    return iter(batches.get, None)


@correct("covers-dataset epochs-differ validates-all no-leak")
def threads_read_ahead():
    learner, train, val = Learner(), shuffled(table()), held_out(100)
    for ahead in (2, 100, 100):
        learner.train(_in_a_thread(train, ahead))
        learner.validate(_in_a_thread(val, ahead))


class FewTexts(IterableDataset):
    def __iter__(self):
        worker = get_worker_info()
        for number in range(worker.id, 120, worker.num_workers):
            yield torch.arange(12.0).roll(number % 15) + number % 15, 0


@correct("workers-differ")
def stream_of_few_different_samples():
    fit(DataLoader(FewTexts(), 8, num_workers=2), epochs=1)


class Generator(IterableDataset):
    def __init__(self, rows):
        self.rows = iter(rows)

    def __iter__(self):
        return self.rows


@broken("covers-dataset validates-all", "then none in 2 later passes")
def generators_are_used_up():
    val = DataLoader(table(24, 1), 8, sampler=iter(range(24)))
    fit(DataLoader(Generator(table()), 8), val, epochs=3)
