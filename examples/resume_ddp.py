"""Train with DDP, get killed in mid-epoch, and go on with another number of ranks.

    torchrun --nproc-per-node=2 examples/resume_ddp.py run.pt --die-at-step 33
    torchrun --nproc-per-node=1 examples/resume_ddp.py run.pt

The second command finishes the job, and confirms that it has trained on exactly the indices that
an unbroken run would have.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

from pipecert.reference_impl.samplers import WeightedSampler

SIZE, BATCH_OVER_ALL_RANKS, EPOCHS, SAVE_EVERY, SEED = 200, 8, 3, 5, 7
WEIGHTS = [9.0 if index % 10 == 0 else 1.0 for index in range(SIZE)]


def make_dataset():
    inputs = torch.randn(SIZE, 3, generator=torch.Generator().manual_seed(0))
    return TensorDataset(torch.arange(SIZE), inputs, inputs.sum(1, keepdim=True))


def make_model():
    torch.manual_seed(0)
    return torch.nn.Linear(3, 1)


def unbroken_stream():
    sampler = WeightedSampler(WEIGHTS, seed=SEED, rank=0, world_size=1)
    for epoch in range(EPOCHS):
        sampler.set_epoch(epoch)
        yield from sampler


def over_all_ranks(indices):
    """The indices of one step, in the order in which they were dealt."""
    parts = [torch.empty_like(indices) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, indices)
    return torch.stack(parts, dim=1).flatten().tolist()


def save(path, checkpoint):
    if dist.get_rank() == 0:
        partial = path.with_name(f"{path.name}.partial")
        torch.save(checkpoint, partial)
        partial.replace(path)  # A kill leaves the old file or the new one, never half of one.
    dist.barrier()


def train(path, die_at_step):
    model = DistributedDataParallel(make_model())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    sampler = WeightedSampler(WEIGHTS, seed=SEED)  # Its rank comes from the process group.
    batch_size = BATCH_OVER_ALL_RANKS // dist.get_world_size()
    loader = DataLoader(make_dataset(), batch_size, sampler=sampler, num_workers=1)
    step, seen = 0, []
    if path.exists():
        checkpoint = torch.load(path, weights_only=True)
        model.module.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        sampler.load_state_dict(checkpoint["sampler"])
        step, seen = checkpoint["step"], checkpoint["seen"]
        print(f"resuming after step {step}, in epoch {sampler.epoch}")

    for epoch in range(sampler.epoch, EPOCHS):
        sampler.set_epoch(epoch)
        consumed = 0  # The loader's worker reads ahead, so the sampler itself is further on.
        for indices, inputs, targets in loader:
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()
            step, consumed = step + 1, consumed + len(indices)
            seen += over_all_ranks(indices)
            if step == die_at_step:
                os.kill(os.getpid(), signal.SIGKILL)
            if step % SAVE_EVERY == 0:
                states = {
                    "model": model.module.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "sampler": sampler.state_dict(consumed=consumed),
                }
                save(path, {**states, "step": step, "seen": seen})
    return seen


def main():
    parser = argparse.ArgumentParser(description="Train, resuming from CHECKPOINT if it exists.")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--die-at-step", type=int)
    options = parser.parse_args()
    if "RANK" not in os.environ or BATCH_OVER_ALL_RANKS % int(os.environ["WORLD_SIZE"]):
        parser.error("start this with torchrun, on 1, 2, 4 or 8 ranks")
    dist.init_process_group("gloo")
    seen = train(options.checkpoint, options.die_at_step)
    dist.destroy_process_group()
    if seen != list(unbroken_stream()):
        sys.exit("the indices differ from those of an unbroken run")
    print(f"trained on the same {len(seen)} indices as an unbroken run")


if __name__ == "__main__":
    main()
