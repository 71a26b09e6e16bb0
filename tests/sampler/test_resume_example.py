"""The torchrun example is killed on two ranks and finishes on one."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from examples import resume_ddp


def torchrun(ranks, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", Path(resume_ddp.__file__)]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": loopback}
    return subprocess.run(
        [*command, *arguments], env=environment, capture_output=True, text=True, timeout=600
    )


def train_unbroken(indices):
    model, dataset = resume_ddp.make_model(), resume_ddp.make_dataset()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for batch in torch.tensor(indices).split(resume_ddp.BATCH_OVER_ALL_RANKS):
        _, inputs, targets = dataset[batch]
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    return model.state_dict()


def test_a_killed_job_resumes_on_one_rank_as_if_unbroken(tmp_path):
    path = tmp_path / "run.pt"
    killed = torchrun(2, path, "--die-at-step=33")
    assert killed.returncode != 0
    assert "SIGKILL" in killed.stderr
    state = torch.load(path)["sampler"]
    assert (state["epoch"], state["position"]) == (1, 40)

    resumed = torchrun(1, path)
    assert resumed.returncode == 0, resumed.stderr
    assert "resuming after step 30" in resumed.stdout
    final, unbroken = torch.load(path), list(resume_ddp.unbroken_stream())
    assert final["seen"] == unbroken
    torch.testing.assert_close(final["model"], train_unbroken(unbroken))
