"""The seed is the hash of a string, which each interpreter salts anew."""

from tests.correct.loader._stream import StreamJob

CAUGHT_BY = "loader/separate-processes"
SAYS = "differs from process to process"


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    seed = hash(f"run{seed}") % 2**31
    return StreamJob(records, is_train, batch_size, workers, rank, world_size, seed).loader()
