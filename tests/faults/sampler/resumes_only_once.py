"""A resumed sampler counts from zero."""

from tests.faults.sampler._parts import Resumable, deal, shuffled

CAUGHT_BY = "sampler/resumes-from-state"
SAYS = "a second resume differs"


class Sampler(Resumable):
    def __iter__(self):
        start, self.skip, self.taken = self.skip, 0, 0
        for index in self.draw(self.epoch)[start:]:
            self.taken += 1
            yield index


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
