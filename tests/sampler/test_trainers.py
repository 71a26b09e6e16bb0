"""The reference samplers inside real trainers' loaders."""

import itertools
import json
import os
import subprocess
import sys

import pytest
from detectron2.data import build_detection_test_loader, build_detection_train_loader

from pipecert.reference_impl import make_eval_sampler
from pipecert.reference_impl.samplers import WeightedSampler

WEIGHTS = list(range(1, 13))


@pytest.mark.parametrize("workers", [0, 2])
def test_detectron2_trains_on_the_stream_from_where_it_stopped(workers):
    sampler = WeightedSampler(WEIGHTS, endless=True)
    expected = list(itertools.islice(sampler, 10, 30))
    sampler.load_state_dict(sampler.state_dict(consumed=10))
    loader = build_detection_train_loader(
        [{"index": index} for index in range(12)],
        mapper=dict,
        sampler=sampler,
        total_batch_size=1,
        aspect_ratio_grouping=False,
        num_workers=workers,
    )
    assert [batch[0]["index"] for batch in itertools.islice(loader, 20)] == expected


def test_detectron2_validates_with_the_hooks_sampler():
    sampler = make_eval_sampler(size=5, rank=1, world_size=2)
    records = [{"index": index} for index in range(5)]
    loader = build_detection_test_loader(records, mapper=dict, sampler=sampler)
    assert [batch[0]["index"] for batch in loader] == [3, 4]


LIGHTNING_JOB = f"""
import json, pathlib, lightning, torch
from pipecert.reference_impl.samplers import WeightedSampler

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(1, 1), []

    def training_step(self, batch):
        self.seen += batch.tolist()
        return self.layer(batch[:, None].float()).sum()

    def on_train_end(self):
        pathlib.Path(f"rank{{self.global_rank}}.json").write_text(json.dumps(self.seen))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)

# Built before there is a process group.
loader = torch.utils.data.DataLoader(range(12), 2, sampler=WeightedSampler({WEIGHTS}))
trainer = lightning.Trainer(
    accelerator="cpu", devices=2, strategy="ddp_fork", max_epochs=2, barebones=True
)
trainer.fit(Model(), loader)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the ranks are forked")
def test_lightning_neither_shards_it_again_nor_forgets_the_epoch(tmp_path):
    environment = {**os.environ, "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, "-c", LIGHTNING_JOB]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=600)
    for rank in range(2):
        sampler, expected = WeightedSampler(WEIGHTS, rank=rank, world_size=2), []
        for epoch in range(2):
            sampler.set_epoch(epoch)
            expected += sampler
        assert json.loads((tmp_path / f"rank{rank}.json").read_text()) == expected
