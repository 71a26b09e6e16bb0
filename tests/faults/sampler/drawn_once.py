"""The weighted draw is made once, and epochs only shuffle it."""

from tests.faults.sampler._parts import Epochs, chosen, deal, shuffled

CAUGHT_BY = "sampler/reaches-every-index"
SAYS = "chosen once"


def make_sampler(weights, rank, world_size, seed):
    drawn = chosen(weights, seed)

    def draw(epoch):
        return deal([drawn[at] for at in shuffled(len(drawn), seed, epoch)], rank, world_size)

    return Epochs(draw)
