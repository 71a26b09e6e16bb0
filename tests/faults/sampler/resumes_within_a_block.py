"""The state holds the position within the block in hand, and forgets the blocks before it."""

from tests.faults.sampler._parts import Resumable, deal, shuffled

CAUGHT_BY = "sampler/resumes-from-state"
SAYS = "the rest of the epoch differs"


class Sampler(Resumable):
    def state_dict(self):
        return {"epoch": self.epoch, "taken": self.taken % 1024}


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
