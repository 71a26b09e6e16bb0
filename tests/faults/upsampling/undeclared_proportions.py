"""Factors act as proportions, and no trait says so."""

from tests.faults.upsampling._loader import Shards, hook_of

CAUGHT_BY = "upsampling/source-shares"
SAYS = 'factor_meaning="proportion"'


class Broken(Shards):
    def weights(self):
        sizes = [len(source) for source in self.sources for _ in source]
        return [weight / size for weight, size in zip(super().weights(), sizes, strict=True)]


make_shard_loader = hook_of(Broken)
