"""The position moves only after the yield, so one index is repeated."""

from tests.faults.sampler._parts import Epochs, deal, shuffled

CAUGHT_BY = "sampler/resumes-from-state"
SAYS = "the rest of the epoch differs"


class Sampler(Epochs):
    skip = taken = 0

    def __iter__(self):
        self.taken, self.skip = self.skip, 0
        for index in self.draw(self.epoch)[self.taken :]:
            yield index
            self.taken += 1

    def state_dict(self):
        return {"epoch": self.epoch, "taken": self.taken}

    def load_state_dict(self, state):
        self.epoch, self.skip = state["epoch"], state["taken"]


def make_sampler(size, rank, world_size, seed):
    return Sampler(lambda epoch: deal(shuffled(size, seed, epoch), rank, world_size))
