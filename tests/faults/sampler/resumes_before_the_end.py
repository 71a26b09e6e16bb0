"""A loaded position is clamped to the last index, so a finished epoch gives that one again."""

from tests.faults.sampler._parts import Resumable, deal, shuffled

CAUGHT_BY = "sampler/resumes-from-state"
SAYS = "what follows the epoch's last index differs"


class Sampler(Resumable):
    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.skip = min(self.skip, len(self) - 1)


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
