"""The loaded position is skipped again in later epochs."""

from tests.faults.sampler._parts import Resumable, deal, shuffled

CAUGHT_BY = "sampler/resumes-from-state"
SAYS = "the next epoch differs"


class Sampler(Resumable):
    def __iter__(self):
        self.taken = self.skip
        for index in self.draw(self.epoch)[self.skip :]:
            self.taken += 1
            yield index


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
