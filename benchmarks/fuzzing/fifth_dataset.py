"""Four readers share the datasets, and a fifth dataset gets the first one's whitelist."""

from benchmarks.fuzzing import trivial

READERS = 4


def merge_datasets(datasets, whitelists):
    dealt = [whitelists[index % READERS] for index in range(len(datasets))]
    return trivial.merge_datasets(datasets, dealt)
