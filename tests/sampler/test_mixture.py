"""The shares, the passes and the quality of the shuffle of `MixtureSampler`."""

import itertools
import math
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipecert.reference_impl.samplers import MixtureSampler

FIBONACCI = [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144]


def first(sampler, count):
    return np.fromiter(itertools.islice(sampler, count), np.int64)


def sources_of(indices, sizes):
    return np.cumsum(sizes).searchsorted(indices, side="right")


def passes(size, count):
    return first(MixtureSampler([size], endless=True), size * count).reshape(count, size)


def assert_uniform(counts, free=None):
    """Pearson's statistic is within 4.5 standard deviations, by Wilson and Hilferty's transform."""
    counts = np.ravel(counts)
    free = free or len(counts) - 1
    statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    assert ((statistic / free) ** (1 / 3) - 1 + 2 / (9 * free)) / math.sqrt(2 / (9 * free)) < 4.5


def test_the_stream_of_a_seed_never_changes():
    assert list(MixtureSampler([3, 5], [2, 1], 12, seed=7)) == [0, 1, 3, 2, 6, 0, 2, 5, 1, 1, 0, 4]
    large = MixtureSampler([10**10, 10**6, 300], [0.5, 0.3, 0.2], seed=7, rank=2, world_size=3)
    large.set_epoch(4)
    assert first(large, 4).tolist() == [1754882837, 8860047849, 10000645547, 10001000292]


@given(
    st.lists(st.integers(0, 30) | st.floats(1e-4, 50), min_size=1, max_size=40).filter(any),
    st.integers(0, 9),
)
@example(FIBONACCI, 0)
@example([0.01, *FIBONACCI[1:]], 0)
@example([1, 0.01] * 16, 0)
@example([100, *[1] * 100], 0)
@example([1e-300, 1e300], 0)
def test_every_prefix_holds_each_share_to_within_two_samples(shares, seed):
    sizes = [1000] * len(shares)
    sources = sources_of(first(MixtureSampler(sizes, shares, endless=True, seed=seed), 3000), sizes)
    counts = (sources[:, None] == np.arange(len(shares))).cumsum(axis=0)
    due = np.arange(1, 3001)[:, None] * (np.array(shares) / sum(shares))
    assert np.abs(counts - due).max() < 2
    assert not counts[-1][np.array(shares) == 0].any()


@settings(max_examples=40)
@given(st.lists(st.integers(0, 300), min_size=1, max_size=9).filter(any), st.integers(1, 4))
def test_by_default_an_epoch_is_every_sample_once_and_padded_from_its_start(sizes, world_size):
    whole = list(MixtureSampler(sizes))
    ranks = [MixtureSampler(sizes, rank=rank, world_size=world_size) for rank in range(world_size)]
    dealt = [index for step in zip(*ranks, strict=True) for index in step]
    assert sorted(whole) == list(range(sum(sizes)))
    assert dealt == first(itertools.cycle(whole), len(ranks[0]) * world_size).tolist()


def test_each_source_comes_in_whole_passes_with_an_order_each():
    sizes = [20, 20, 1, 1500]
    stream = first(MixtureSampler(sizes, [1, 1, 1, 30], endless=True), 6600)
    orders = []
    for source, size in enumerate(sizes):
        own = stream[sources_of(stream, sizes) == source] - sum(sizes[:source])
        whole = own[: len(own) // size * size].reshape(-1, size)
        assert len(whole) >= 3
        assert (np.sort(whole) == np.arange(size)).all()
        orders += map(tuple, whole) if size > 1 else []
    assert len(set(orders)) == len(orders)


@pytest.mark.parametrize(
    ("shares", "world_size"),
    [([1, 1], 2), ([1, 7], 8), ([1] * 4, 4), ([5, 3, 2], 10), ([13, 19], 32)],
)
def test_each_rank_sees_the_mixture_and_not_one_source(shares, world_size):
    sizes = [10**6] * len(shares)
    for rank in range(world_size):
        sampler = MixtureSampler(sizes, shares, rank=rank, world_size=world_size)
        seen = np.bincount(sources_of(first(sampler, 2000), sizes), minlength=len(sizes)) / 2000
        assert seen == pytest.approx(sampler.shares, abs=0.05)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 6])
def test_all_orders_of_a_small_source_are_equally_likely(size):
    counts = Counter(map(bytes, passes(size, 15_000).astype(np.uint8)))
    assert len(counts) == math.factorial(size)
    assert_uniform(list(counts.values()))


@pytest.mark.parametrize("size", [7, 8, 9, 16, 17, 33, 128])
def test_any_sample_is_as_likely_in_any_place_and_after_any_other(size):
    orders = passes(size, 2000)
    assert_uniform(np.bincount((orders + size * np.arange(size)).ravel()), (size - 1) * size)
    pairs = np.bincount((orders[:, :-1] * size + orders[:, 1:]).ravel(), minlength=size**2)
    assert_uniform(pairs[~np.eye(size, dtype=bool).ravel()])
    inversions = np.triu(orders[:500, :, None] > orders[:500, None, :]).sum(axis=(1, 2))
    assert_uniform(np.bincount(inversions % 2, minlength=2))


@pytest.mark.parametrize("size", [2**19, 10**6 + 3, 10**10])
@pytest.mark.parametrize("lag", [1, 8, 1024])
def test_nearby_places_of_a_large_source_are_unrelated(size, lag):
    stream = first(MixtureSampler([size]), 2**16)
    assert len(np.unique(stream)) == len(stream)
    for part in stream * 32 // size, stream % 32:
        assert_uniform(np.bincount(part[:-lag] * 32 + part[lag:], minlength=32**2))


def test_seeds_and_epochs_give_unrelated_orders():
    def start(seed, epoch):
        sampler = MixtureSampler([2**20], seed=seed)
        sampler.set_epoch(epoch)
        return first(sampler, 2**14) >> 16

    for one, other in itertools.combinations([start(0, 0), start(0, 1), start(1, 0)], 2):
        assert_uniform(np.bincount(one * 16 + other, minlength=256))


def test_the_end_of_ten_billion_samples_is_reached_in_little_memory():
    sizes = [7 * 10**9, 3 * 10**9 - 5, 5]
    tracemalloc.start()
    sampler = MixtureSampler(sizes, [6, 3, 1])
    sampler.load_state_dict(sampler.state_dict(consumed=10**10 - 50_000))
    stream = first(sampler, 10**6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.bincount(sources_of(stream, sizes)).tolist() == [30_000, 15_000, 5_000]
    assert peak < 8 << 20


@pytest.mark.parametrize(
    "shares", [[0.1, 0.2, 0.3], np.array([2, 4, 6]), torch.tensor([1.0, 2, 3]), iter([1, 2, 3])]
)
def test_the_type_and_scale_of_shares_do_not_matter(shares):
    sampler, plain = MixtureSampler(np.array([9, 9, 9]), shares), MixtureSampler([9] * 3, [1, 2, 3])
    assert sampler.state_dict() == plain.state_dict()
    assert list(sampler) == list(plain)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((5,), r"one number per source, as in \[5\]"),
        ((Counter({1: 30, 2: 40}),), "sizes must hold one number per source, in order"),
        (([3, 3], {0.9, 0.1}), "shares must hold one number per source, in order"),
        (([],), "nothing to draw"),
        (([3, -1],), r"sizes\[1\] must be at least 0"),
        (([1e10],), "whole number"),
        (([10**15],), r"limit of 2\*\*48"),
        (([3, 3], [1]), "1 for 2"),
        (([3, 3], "1::2"), "one number per source"),
        (([3, 3], [1, -1]), "not negative"),
        (([3, 3], [1, math.nan]), "finite"),
        (([3, 3], [1, None]), "finite"),
        (([3, 3], [0, 0]), "all shares are zero"),
        (([3, 0], [1, 1]), "source 1 holds no sample"),
        (([3], None, 0), "num_samples must be at least 1"),
    ],
)
def test_bad_input_is_a_clear_error(arguments, says):
    with pytest.raises((TypeError, ValueError), match=says):
        MixtureSampler(*arguments)


def test_a_source_that_is_too_rare_for_the_epoch_is_a_warning():
    with pytest.warns(UserWarning, match="source 1 is due less than one of an epoch's 50"):
        MixtureSampler([9, 9], [99, 1], 50)


@pytest.mark.parametrize(("other", "says"), [(([4, 3], [1, 1]), "sizes"), (([3, 4],), "shares")])
def test_the_state_of_another_mixture_is_refused(other, says):
    with pytest.raises(ValueError, match=f"saved with {says}"):
        MixtureSampler([3, 4], [1, 1]).load_state_dict(MixtureSampler(*other).state_dict())


def test_a_sampler_built_from_the_rounded_shares_of_a_state_goes_on_exactly():
    sampler = MixtureSampler([10, 20, 30])
    stream = list(sampler)
    for consumed in range(len(stream)):
        state = sampler.state_dict(consumed=consumed)
        restored = MixtureSampler(state["sizes"], state["shares"])
        restored.load_state_dict(state)
        assert restored.state_dict() == state
        assert list(restored) == stream[consumed:]


def test_a_state_without_its_ratio_loads():
    sampler = MixtureSampler([10, 20, 30])
    stream, state = list(sampler), sampler.state_dict(consumed=7)
    del state["ratio"]
    sampler.load_state_dict(state)
    assert list(sampler) == stream[7:]
