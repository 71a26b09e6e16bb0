"""Each rank draws by weight within its shard of a shuffle."""

from tests.faults.sampler._parts import Epochs, chosen, deal, shuffled

CAUGHT_BY = "sampler/follows-weights"
SAYS = "within each rank's shard"


def make_sampler(weights, rank, world_size, seed):
    def draw(epoch):
        shard = deal(shuffled(len(weights), seed, epoch), rank, world_size)
        return [shard[at] for at in chosen([weights[i] for i in shard], seed, epoch, rank)]

    return Epochs(draw)
