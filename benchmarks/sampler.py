"""One rank's epoch of the weighted sampler, beside numpy's and torch's ways to draw it.

Run as `python -m benchmarks.sampler`. Each figure is the least CPU time of a few fresh processes,
from weights in memory to the last index, taken one by one as a DataLoader takes them.
"""

import argparse
import collections
import json
import resource
import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np

from benchmarks.measuring import measure, print_table
from pipecert.reference_impl import samplers


@dataclass(frozen=True)
class Epoch:
    seconds: float
    first_index_seconds: float
    extra_bytes_per_weight: float


def ours(weights, ranks):
    return samplers.WeightedSampler(weights, rank=0, world_size=ranks)


def numpy_choice(weights, ranks):
    drawn = np.random.choice(len(weights), len(weights), p=weights / weights.sum())
    return drawn[::ranks].tolist()


def ours_distinct(weights, ranks):
    warnings.filterwarnings("ignore", "drawing all")
    return samplers.WeightedSampler(weights, replacement=False, rank=0, world_size=ranks)


def torch_distinct(weights, ranks):
    from torch.utils.data import WeightedRandomSampler

    return WeightedRandomSampler(weights, len(weights), replacement=False)


WAYS = {way.__name__: way for way in (ours, numpy_choice, ours_distinct, torch_distinct)}


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def time_here(way, size, ranks):
    collections.deque(way(np.ones(16), 1), 0)  # Imports are not part of an epoch.
    weights = np.random.default_rng(0).random(size)
    peak_before, started = peak_bytes(), time.process_time()
    indices = iter(way(weights, ranks))
    next(indices)
    first = time.process_time() - started
    collections.deque(indices, 0)
    return time.process_time() - started, first, (peak_bytes() - peak_before) / size


def time_apart(way, size, ranks, repeats):
    command = [sys.executable, "-m", "benchmarks.sampler", "--one", way.__name__, str(size)]
    runs = [json.loads(measure([*command, str(ranks)]).output) for _ in range(repeats)]
    return Epoch(*min(runs))


def with_replacement(size, repeats):
    targets = {1: 1.5, 8: 10, 64: 40}
    for ranks in (1, 8, 64, 512, 4096):
        mine = time_apart(ours, size, ranks, repeats)
        beside = ["", "", ""]
        if ranks in targets:
            peer = time_apart(numpy_choice, size, ranks, repeats)
            beside = [f"{peer.seconds:.2f}", f"{peer.seconds / mine.seconds:.1f}", targets[ranks]]
        first, memory = f"{mine.first_index_seconds:.2f}", f"{mine.extra_bytes_per_weight:.1f}"
        yield ranks, f"{mine.seconds:.2f}", *beside, first, memory


def without_replacement(size, repeats):
    mine, peer = (time_apart(way, size, 1, repeats) for way in (ours_distinct, torch_distinct))
    yield f"{mine.seconds:.3f}", f"{peer.seconds:.3f}", f"{peer.seconds / mine.seconds:.1f}", 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log2-size", type=int, default=25)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        way, size, ranks = options.one
        print(json.dumps(time_here(WAYS[way], int(size), int(ranks))))
        return
    print(f"With replacement, 2^{options.log2_size} weights (target: 9 extra bytes per weight)\n")
    columns = ["Ranks", "CPU s", "np.random.choice, s", "Times less", "Target"]
    print_table(
        [*columns, "First index, s", "Extra bytes per weight"],
        with_replacement(2**options.log2_size, options.repeats),
    )
    log2_size = min(options.log2_size, 20)
    print(f"Without replacement, all of 2^{log2_size} weights, on one rank\n")
    print_table(
        ["CPU s", "torch's WeightedRandomSampler, s", "Times less", "Target"],
        without_replacement(2**log2_size, options.repeats),
    )


if __name__ == "__main__":
    main()
