"""Habits of well-known training recipes, and the slips that are made in them."""

import itertools
import shutil

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler, Sampler, Subset
from torchvision import datasets, transforms

from tests.watch.forking import broken, correct
from tests.watch.scripts.parts import (
    Augmented,
    Learner,
    convnet,
    fit,
    held_out,
    image_folder,
    rank,
    sharded,
    shuffled,
    table,
)

ACCELERATE = {"ranks": 2, "imports": ("accelerate",)}
WEBDATASET = {"ranks": 2, "imports": ("webdataset",)}


def _fit_with_a_rest(rest):
    data = table(21, 1)
    val = DataLoader(data, 8, sampler=DistributedSampler(data, shuffle=False, drop_last=True))
    fit(sharded(table()), val, DataLoader(Subset(data, rest), 8))


@correct("validates-all", ranks=2)
def second_loader_scores_the_dropped_tail():
    _fit_with_a_rest([20])


@broken("validates-all", "index 20 was not evaluated", ranks=2)
def second_loader_misses_the_dropped_tail():
    _fit_with_a_rest([19])


@correct("validation-changes-nothing")
def batch_norms_are_reset_after_a_counted_validation():
    learner, val = Learner(), held_out()
    for _ in range(2):
        learner.train(shuffled(table()))
        batches = iter(val)
        learner.validate(next(batches) for _ in range(len(val)))
        learner.model.train()
        learner.model[1].reset_running_stats()


@correct("no-leak")
def helper_scores_any_split_under_one_name():
    def accuracy(learner, data):
        test_loader = DataLoader(data, 8)
        learner.validate(test_loader)

    data = table()
    accuracy(fit(shuffled(data), held_out()), data)


@broken("epochs-differ", "next(iter(loader))")
def every_step_starts_the_same_pass():
    learner, loader = Learner(), sharded(table(), 2)
    learner.train(next(iter(loader)) for _ in range(12))


@correct()
def every_step_starts_a_new_shuffle():
    learner, loader = Learner(), shuffled(table(), 2)
    learner.train(next(iter(loader)) for _ in range(12))


@correct(warns="other labels than training for 1 class")
def validation_lacks_a_class_folder():
    shutil.rmtree(image_folder("val", 16, 1) + "/a")
    train, val = (
        datasets.ImageFolder(root, transforms.ToTensor())
        for root in (image_folder("train", 32), "val")
    )
    fit(shuffled(train), DataLoader(val, 8), model=convnet())


@correct(imports=("torchdata.stateful_dataloader",))
def resumed_workers_get_their_seeds_back():
    from torchdata.stateful_dataloader import StatefulDataLoader

    first, second = (StatefulDataLoader(Augmented(), 8, True, num_workers=1) for _ in range(2))
    learner = Learner()
    learner.train(itertools.islice(first, 4))
    second.load_state_dict(first.state_dict())
    learner.train(second)


def _prepared(loader):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    return accelerator, accelerator.prepare(loader)


@broken("covers-dataset", "skips its first batches", **ACCELERATE)
def every_epoch_skips_batches():
    accelerator, train = _prepared(shuffled(table()))
    fit(accelerator.skip_first_batches(train, 2))


@correct("covers-dataset", **ACCELERATE)
def first_epoch_skips_batches():
    (accelerator, train), learner = _prepared(shuffled(table())), Learner()
    for loader in (accelerator.skip_first_batches(train, 2), train):
        learner.train(loader)


@correct(warns="is padded", **ACCELERATE)
def accelerates_padding_is_scored():
    fit(sharded(table()), _prepared(held_out())[1])


class GlobalShuffle(Sampler):
    def __iter__(self):
        return iter(torch.randperm(96).tolist())

    def __len__(self):
        return 96


@broken("covers-dataset", "whose order differs from rank to rank", **ACCELERATE)
def accelerate_deals_from_different_shuffles():
    torch.manual_seed(rank())
    fit(_prepared(DataLoader(table(), 8, sampler=GlobalShuffle()))[1])


def _fit_on_shards(urls="{0..7}.tar", *, splits=True, buffers_last=False):
    import webdataset

    rng = np.random.default_rng(0)
    for shard in range(8 * (rank() == 0)):
        with webdataset.TarWriter(f"{shard}.tar") as writer:
            for at in range(8):
                image = rng.integers(0, 256, (20, 20, 3), np.uint8)
                writer.write({"__key__": f"{shard}-{at}", "png": image, "cls": at % 3})
    torch.distributed.barrier()
    torch.manual_seed(rank())
    splitter = webdataset.split_by_node if splits else iter
    augment = transforms.Compose([transforms.RandomCrop(12), transforms.ToTensor()])
    data = webdataset.WebDataset(urls, shardshuffle=8, nodesplitter=splitter)
    data = data.shuffle(16).decode("pil").to_tuple("png", "cls").map_tuple(augment, None)
    data = data.shuffle(16) if buffers_last else data
    fit(DataLoader(data.batched(4), None), model=convnet())


@correct("ranks-differ epochs-differ", says="iterable dataset is not known", **WEBDATASET)
def piped_shards_are_augmented_and_batched_without_keys():
    _fit_on_shards("pipe:cat {0..7}.tar")


@correct(says="cannot be known again", **WEBDATASET)
def shards_are_shuffled_after_their_transform():
    _fit_on_shards(buffers_last=True)


@broken("ranks-differ", "does not divide its samples by rank", **WEBDATASET)
def shards_without_keys_are_not_split():
    _fit_on_shards(splits=False)
