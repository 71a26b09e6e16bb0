"""Runs that train more than once, or that score data for another end than validation."""

import copy
import itertools

import torch
from torch import nn
from torch.utils.data import DataLoader, Subset, SubsetRandomSampler, random_split

from tests.watch.forking import broken, correct
from tests.watch.scripts.parts import (
    WIDTH,
    Learner,
    Wrapped,
    fit,
    held_out,
    network,
    noisy,
    sharded,
    shuffled,
    table,
)


def _cross_validate(learner_for_a_fold):
    data = table()
    for fold in range(3):
        rest = [index for index in range(96) if index % 3 != fold]
        learner = learner_for_a_fold()
        learner.train(DataLoader(data, 8, sampler=SubsetRandomSampler(rest)))
        learner.validate(DataLoader(data, 8, sampler=SubsetRandomSampler(range(fold, 96, 3))))


@broken("no-leak", "Build a new one for each fold")
def folds_share_a_model():
    model = network()
    _cross_validate(lambda: Learner(model))


@broken("no-leak", "Build a new one for each fold")
def folds_share_a_model_and_its_optimizer():
    learner = Learner()
    _cross_validate(lambda: learner)


@correct("no-leak")
def folds_reset_one_model():
    learner = Learner()
    start = copy.deepcopy(learner.model.state_dict())
    _cross_validate(lambda: learner.model.load_state_dict(start) and learner)


@correct("no-leak")
def folds_initialise_one_model_in_place():
    model = network()
    _cross_validate(lambda: Learner(model) if len(model[0].weight.data.normal_()) else None)


@correct("no-leak", warns="the same weights were trained on")
def second_phase_splits_anew():
    data, model = table(), network()
    train, val = random_split(data, [64, 32])
    fit(shuffled(train), DataLoader(val, 8), model=model, epochs=1)
    train, val = random_split(data, [64, 32])
    fit(shuffled(train), DataLoader(val, 8), model=model, epochs=1)


@correct("no-leak")
def walks_forward_through_a_series():
    data, model = table(), network()
    for cut in (48, 64, 80):
        past, future = Subset(data, range(cut)), Subset(data, range(cut, cut + 16))
        fit(shuffled(past), DataLoader(future, 8), model=model, epochs=1)


@correct("epochs-differ")
def learning_rate_is_searched_for_and_the_weights_put_back():
    learner, loader = Learner(), sharded(table())
    start = copy.deepcopy(learner.model.state_dict())
    learner.train(loader)
    learner.model.load_state_dict(start)
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        learner.train(loader)


@broken("epochs-differ", "set_epoch")
def weights_are_shrunk_after_each_step():
    learner, first, second = Learner(), sharded(table()), shuffled(table(96, 2))
    for _ in range(2):
        for batches in zip(first, second, strict=True):
            learner.step(*map(torch.cat, zip(*batches, strict=True)))
            learner.model[0].weight.data.mul_(0.99)


@correct("no-leak epochs-differ")
def temperature_is_fitted_on_the_validation_set():
    val, temperature = held_out(48), nn.Parameter(torch.ones(1))
    model, optimizer = fit(shuffled(table()), val).model, torch.optim.SGD([temperature], 0.1)
    for x, y in itertools.chain(val, val):
        nn.functional.cross_entropy(model(x).detach() / temperature, y).backward()
        optimizer.step()


@correct("no-leak")
def clients_report_their_training_accuracy():
    for part in random_split(table(), [48, 48]):
        loader = shuffled(part)
        learner = fit(loader, loader, epochs=1)
    learner.validate(held_out())


@correct("no-leak")
def tasks_in_turn_share_a_validation():
    val, model = held_out(), network()
    for task in (table(48), table(48, 2)):
        fit(shuffled(task), val, DataLoader(task, 8), model=model, epochs=1)


def _score_the_training_set(scorer):
    data, learner = table(), Learner()
    learner.train(shuffled(data))
    Learner(scorer(learner.model)).validate(DataLoader(data, 8))


@correct(says="as FID does")
def another_network_takes_features_from_the_training_set():
    _score_the_training_set(lambda _: nn.Linear(WIDTH, 20))


@broken("no-leak", "both loaders read the same data")
def averaged_copy_is_scored_on_the_training_set():
    _score_the_training_set(copy.deepcopy)


@correct("no-leak trains-in-training-mode")
def saliency_of_one_batch():
    learner, train, val = Learner(), shuffled(table()), held_out()
    for loader in (train, val):
        learner.train(train)
        learner.validate(val)
        learner.model(next(iter(loader))[0]).sum().backward()
    learner.validate(val)


def _train_on_a_part_of_a_pool(*validations):
    learner, data, pool = Learner(), table(), DataLoader(table(48, 2), 8)
    for taken in (0, 16):
        learner.train(shuffled(data + Subset(pool.dataset, range(taken))))
        for loader in (*validations, pool):
            learner.validate(loader)


@correct("no-leak", says="it is a pool")
def self_training():
    _train_on_a_part_of_a_pool(held_out())


@broken("no-leak", "16 of its 48 samples")
def only_validation_is_drawn_into_training():
    _train_on_a_part_of_a_pool()


def _fit_a_split():
    train, val = random_split(table(), [64, 32])
    return fit(shuffled(train), DataLoader(val, 8)), val


@correct("no-leak", says="the training set and more")
def all_samples_are_embedded_at_the_end():
    learner, part = _fit_a_split()
    learner.validate(DataLoader(part.dataset, 8))


@broken("no-leak", "64 of its 96 samples")
def tested_on_the_dataset_behind_a_subset():
    learner, part = _fit_a_split()
    test_loader = DataLoader(part.dataset, 8)
    learner.validate(test_loader)


@broken("no-leak", "includes the validation set")
def validation_is_trained_on_beside_a_sound_test():
    data = table()
    val_loader = DataLoader(Subset(data, range(24)), 8)
    fit(shuffled(data), val_loader).validate(held_out())


@correct("no-leak", warns="If that is the validation set, it leaks")
def a_part_of_training_is_scored_beside_a_sound_test():
    data = table()
    fit(shuffled(data), DataLoader(Subset(data, range(24)), 8)).validate(held_out())


@correct("no-leak")
def helper_gives_every_loader_one_name():
    def in_order(data):
        test_loader = DataLoader(data, 8)
        return test_loader  # noqa: RET504

    data = table()
    fit(shuffled(data), in_order(data), in_order(table(20, 1)))


@correct("validation-repeats")
def transform_is_exchanged_between_passes():
    val = DataLoader(Wrapped(table(20, 1), torch.clone), 8)
    learner = fit(shuffled(table()), val)
    for val.dataset.transform in (torch.neg, noisy):
        learner.validate(val)


@broken("validation-repeats", "differ from one pass to another")
def transform_works_in_place():
    fit(shuffled(table()), DataLoader(Wrapped(table(20, 1), torch.neg_), 8))
