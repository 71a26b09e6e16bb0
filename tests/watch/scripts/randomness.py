"""The random numbers of workers and epochs."""

import random

import numpy as np
import torch
from torch.utils.data import (
    DataLoader,
    Dataset,
    get_worker_info,
)

from tests.watch.forking import broken, correct
from tests.watch.scripts import parts
from tests.watch.scripts.parts import (
    WIDTH,
    Augmented,
    Learner,
    fit,
    sharded,
    shuffled,
)


class OwnRng(Augmented):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)

    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x * self.rng.uniform(0.9, 1.1), y


@broken("own-randomness", "`dataset.rng` in the same state")
def copied_rng_beside_a_sound_one():
    fit(shuffled(OwnRng(), num_workers=2), epochs=1)


@broken("own-randomness", "never advances")
def rng_copied_into_one_worker():
    fit(shuffled(OwnRng(), num_workers=1))


def _reseed(_):
    worker = get_worker_info()
    worker.dataset.rng = np.random.default_rng(worker.seed)


@correct("own-randomness", ranks=2, warns="same random numbers on different ranks")
def rng_seeded_in_each_worker():
    fit(sharded(OwnRng(), num_workers=2, worker_init_fn=_reseed))


def _jitter(x):
    return x + np.random.normal(0, 0.1)


@broken("own-randomness", "workers 0 and 1")
def workers_seeded_alike():
    fit(
        shuffled(
            Augmented(transform=_jitter), num_workers=2, worker_init_fn=lambda _: np.random.seed(0)
        )
    )


@broken("own-randomness", "in every epoch")
def workers_seeded_by_id():
    fit(shuffled(Augmented(transform=_jitter), num_workers=2, worker_init_fn=np.random.seed))


class SeededBySample(Augmented):
    epoch = 0

    def __getitem__(self, index):
        rng = torch.Generator().manual_seed(index + self.epoch)
        return self.x[index] + torch.rand(WIDTH, generator=rng), self.y[index]


@broken("own-randomness", "follows from the sample alone")
def seeded_by_the_sample():
    fit(shuffled(SeededBySample()))


@correct("own-randomness epochs-differ")
def seeded_by_sample_and_epoch():
    loader = shuffled(SeededBySample(), num_workers=2)
    fit(loader, before_epoch=lambda _, epoch: setattr(loader.dataset, "epoch", epoch))


class Generated(Dataset):
    def __init__(self, first, size):
        self.first, self.size = first, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        np.random.seed(self.first + index)
        return np.random.normal(size=WIDTH).astype("f"), index % 3


@correct("epochs-differ validation-repeats no-leak")
def data_generated_from_the_index():
    fit(shuffled(Generated(0, 96), num_workers=2), DataLoader(Generated(1000, 96), 8))


SHARED = random.Random(0)


class Helped(Augmented):
    def _shift(self):
        return SHARED.random()

    def __getitem__(self, index):
        return self.x[index] + self._shift(), self.y[index]


class Inherited(Helped):
    pass


@broken("own-randomness", "`SHARED`")
def module_level_rng_behind_a_method():
    fit(shuffled(Inherited(), num_workers=2), epochs=1)


@broken("own-randomness", "default_rng()")
def rng_made_anew_for_every_sample():
    fit(shuffled(Augmented(transform=lambda x: x * np.random.default_rng(0).uniform())))


class Triplets(Augmented):
    def __getitem__(self, index):
        return self.x[index], self.x[index - index % 3 + torch.randint(3, ())], self.x[index - 3]


@correct("own-randomness", warns="hold one member twice")
def anchor_may_be_its_own_positive():
    learner, loader = Learner(), shuffled(Triplets())
    for _ in range(2):
        learner.train((torch.cat(batch), torch.arange(24) % 3) for batch in loader)


class Jitter:
    rng = random.Random(0)

    @classmethod
    def of_its_class(cls, x):
        return x + cls.rng.random()

    @staticmethod
    @torch.no_grad()
    def decorated(x):
        return torch.stack([*(value + SHARED.random() for value in x)])


def _by_default(x, *, rng=random.Random(1)):  # noqa: B008
    return x + rng.random()


def _fit_in_a_worker(transform):
    fit(shuffled(Augmented(24, transform=transform), num_workers=1))


@broken("own-randomness", "`cls.rng`")
def rng_of_a_class():
    _fit_in_a_worker(Jitter.of_its_class)


@broken("own-randomness", "`SHARED`")
def rng_behind_a_class_a_decorator_and_a_generator():
    _fit_in_a_worker(lambda x: Jitter.decorated(x) / 2)


@broken("own-randomness", "`parts.RNG`")
def rng_of_a_module():
    parts.RNG = random.Random(0)
    _fit_in_a_worker(lambda x: x + parts.RNG.random())


@broken("own-randomness", "[rng]")
def rng_as_a_default():
    _fit_in_a_worker(_by_default)


@correct("own-randomness")
def default_rng_is_overridden():
    _fit_in_a_worker(lambda x: _by_default(x, rng=random))
