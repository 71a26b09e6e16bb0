"""The likely cause of a broken rule, in the terms of the trainer and samplers in use."""

from __future__ import annotations

from pipecert.harness.watch import sampling
from pipecert.harness.watch.loaders import Loader, counted

_ACCELERATES = ("BatchSamplerShard", "IterableDatasetShard")
_DEALERS = ("BatchSamplerShard", "DistributedSamplerWrapper")


def _kinds(loader: Loader) -> list[str]:
    return [part.kind for part in loader.built.samplers]


def of_same_ranks(loader: Loader) -> str:
    kinds, own = _kinds(loader), loader.built.samplers[-1]
    if "DistributedSampler" in kinds or "TrainingSampler" in kinds:
        if not sampling.dividers(loader):
            return (
                f"{own.kind} was built for one rank: before init_process_group, or with "
                "num_replicas=1."
            )
        seeds = {
            each.loader.samplers[-1].numbers.get("seed")
            for each in loader.passes[: len(loader.ranks)]
        }
        if len(seeds) > 1:
            return (
                f"each rank gives {own.kind} another seed, so their shares are of different "
                "shuffles."
            )
        return f"{own.kind} is given the same rank in every process, such as the local rank."
    if loader.built.is_stream:
        cause = "the iterable dataset does not divide its samples by rank, and no trainer does."
        if loader.built.workers > 1:
            cause += " A worker's share must follow from `rank * num_workers + worker_id`."
        return cause
    if dealer := next((kind for kind in kinds if kind in _DEALERS), None):
        return (
            f"{dealer} takes each rank's share of {own.kind}, whose order differs from rank to "
            "rank. Give it a generator with one seed on all ranks. On a CPU, even dropout moves "
            "the global RNG."
        )
    if loader.built.trainer == "lightning":
        return "Lightning adds no DistributedSampler: use_distributed_sampler is False."
    if loader.built.trainer == "accelerate" and not set(kinds) & set(_ACCELERATES):
        return "the loop reads a loader that did not come out of accelerator.prepare()."
    return (
        "no sampler divides the dataset by rank. Use a DistributedSampler, with one seed on "
        "all ranks."
    )


def of_lost_samples(loader: Loader) -> str | None:
    dividers, ranks = sampling.dividers(loader), len(loader.ranks)
    if len(dividers) > 1:
        outer, inner = dividers[0][0].kind, dividers[-1][0].kind
        if outer in _ACCELERATES:
            return (
                f"it is sharded twice: accelerate shards what {inner} has sharded. Leave "
                f"{inner} out."
            )
        if outer == "DistributedSamplerWrapper":
            return (
                f"it is sharded twice, by {inner} and by Lightning. Set "
                "use_distributed_sampler=False."
            )
        return f"it is sharded twice, by {inner} and then by {outer}."
    if dividers and dividers[0][1] != ranks:
        kind, world = dividers[0][0].kind, dividers[0][1]
        return (
            f"{kind} divides the dataset among {world} ranks, but it is read on "
            f"{counted(ranks, 'rank')}."
        )
    return None


def of_same_epochs(loader: Loader) -> str | None:
    last = loader.passes[-1].loader.samplers
    own = next((part for part in last if part.kind == "DistributedSampler"), last[-1])
    if own.kind == "SequentialSampler" or own.numbers.get("shuffle") == 0:
        return "the training data is not shuffled. Pass shuffle=True."
    if own.kind == "DistributedSampler":
        if len(last) > 2:
            return f"set_epoch(epoch) does not reach the DistributedSampler within {last[0].kind}."
        return "sampler.set_epoch(epoch) is never called, or always with the same epoch."
    if own.kind.endswith("RandomSampler"):
        return "its RNG is seeded alike before each epoch, or its generator is made anew for each."
    if loader.built.is_stream and loader.built.persistent:
        return "persistent workers keep their copy of the dataset, which set_epoch does not reach."
    if loader.built.is_stream:
        return (
            "the dataset does not shuffle, or the epoch does not reach its seed. Workers get "
            "a copy."
        )
    return None
