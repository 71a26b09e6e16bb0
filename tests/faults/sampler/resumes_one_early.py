"""The position moves only after the yield, so one index is repeated."""

from tests.faults.sampler._parts import Resumable, deal, shuffled

CAUGHT_BY = "sampler/resumes-from-state"
SAYS = "the rest of the epoch differs"


class Sampler(Resumable):
    def __iter__(self):
        self.taken, self.skip = self.skip, 0
        for index in self.draw(self.epoch)[self.taken :]:
            yield index
            self.taken += 1


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
