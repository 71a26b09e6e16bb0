"""detectron2's endless training samplers and its validation sampler."""

import torch
from detectron2.data import samplers


def make_sampler(weights, size, seed):
    if weights is None:
        return samplers.TrainingSampler(size, seed=seed)
    return samplers.RepeatFactorTrainingSampler(torch.tensor(weights), seed=seed)


def make_eval_sampler(size):
    return samplers.InferenceSampler(size)
