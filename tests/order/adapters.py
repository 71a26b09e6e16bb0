"""Put a sampler behind the hook of a loader or of a shard reader, and change nothing else."""

import inspect

import torch
from detectron2.structures import Boxes, Instances
from torch.utils.data import DataLoader, IterableDataset

from tests.correct.upsampling._keys import keys_in

_PLACE = ("rank", "world_size", "seed")


class Through:
    """The sampler's indices, each passed through `convert`, and whatever methods it has."""

    def __init__(self, sampler, convert, workers, context):
        self.sampler, self.convert, self.indices = sampler, convert, sampler
        if isinstance(sampler, IterableDataset) and workers:
            self.indices = DataLoader(
                sampler, None, num_workers=workers, multiprocessing_context=context
            )

    def __getattr__(self, name):
        if name not in ("set_epoch", "state_dict", "load_state_dict"):
            raise AttributeError(name)
        return getattr(self.sampler, name)

    def __len__(self):
        return len(self.sampler)

    def __iter__(self):
        return map(self.convert, self.indices)

    def __call__(self, epoch):
        if hasattr(self.sampler, "set_epoch"):
            self.sampler.set_epoch(epoch)
        return iter(self)


def _hook(module, source, build, context=None):
    """A hook that names the sampler's own rank and seed, and `is_train` if it is for validation."""
    make = getattr(module, "make_sampler", None) or module.make_eval_sampler
    named = inspect.signature(make).parameters

    def hook(**given):
        items, convert = build(given[source])
        offered = {**given, "size": len(items), "weights": [1.0] * len(items)}
        sampler = make(**{name: offered[name] for name in named})

        def load(drawn):
            if isinstance(drawn, list):
                return [sample for index in drawn for sample in load(index)]
            return convert(items[drawn])

        return Through(sampler, load, given["workers"], context)

    names = [source, "workers", *(name for name in _PLACE if name in named)]
    names += ["resampled"] * (source == "sources" and "size" in named)
    names += ["is_train"] * (not hasattr(module, "make_sampler"))
    kind = inspect.Parameter.KEYWORD_ONLY
    hook.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    return hook


def _batch_of_one(record):
    nothing = {"gt_boxes": Boxes(torch.zeros(0, 4)), "gt_classes": torch.zeros(0, dtype=int)}
    size = {key: record[key] for key in ("height", "width")}
    return [{"image": torch.zeros(3, 4, 4), "instances": Instances((4, 4), **nothing), **size}]


def as_loader(module):
    context = "spawn" if "spawned" in module.__name__ else None
    return _hook(module, "records", lambda records: (records, _batch_of_one), context)


def as_shard_reader(module):
    def build(sources):
        return [key for source in sources for shard in source for key in keys_in(shard)], str

    return _hook(module, "sources", build)
