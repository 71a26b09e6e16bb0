"""Lightning, accelerate, transformers' Trainer and detectron2, on forked ranks."""

from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader

from tests.watch.forking import broken, correct
from tests.watch.scripts.parts import (
    Augmented,
    Stream,
    held_out,
    image_folder,
    network,
    rank,
    sharded,
    shuffled,
    table,
)

ALL = (
    "ranks-differ equal-steps covers-dataset epochs-differ validates-all validation-repeats "
    "no-leak same-scale validation-changes-nothing trains-in-training-mode"
)
LIGHTNING = {"ranks": 2, "imports": ("lightning",)}
ACCELERATE = {"ranks": 2, "imports": ("accelerate",)}
TRANSFORMERS = {
    "ranks": 2,
    "imports": ("transformers.trainer", "transformers.models.bert.modeling_bert"),
}
DETECTRON2 = {"ranks": 2, "imports": ("detectron2.engine",)}


def _lightning(train, val, epochs=2, hooks=None, **options):
    import lightning
    from lightning.pytorch.plugins.environments import TorchElasticEnvironment

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = network()

        def training_step(self, batch):
            return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

        def validation_step(self, batch):
            self.net(batch[0])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        plugins=[TorchElasticEnvironment()],
        max_epochs=epochs,
        **quiet | options,
    )
    trainer.fit(type("Module", (Module,), hooks or {})(), train, val)


@correct(ALL, warns="is padded", **LIGHTNING)
def lightning_replaces_the_samplers():
    _lightning(shuffled(table()), held_out(45), accumulate_grad_batches=2, val_check_interval=0.5)


@correct("epochs-differ validation-repeats no-leak", batches=4, epochs=2, **LIGHTNING)
def lightning_long_job():
    _lightning(shuffled(table(4000)), held_out(400), epochs=1000)


@broken("ranks-differ validation-changes-nothing", "use_distributed_sampler", **LIGHTNING)
def lightning_without_its_sampler_or_eval():
    hooks = {"on_validation_model_eval": lambda _: None}
    _lightning(shuffled(table()), held_out(), hooks=hooks, use_distributed_sampler=False)


class OwnShare(torch.utils.data.Sampler):
    def __init__(self):
        self.world_size, self.epoch = 2, 0

    def __iter__(self):
        order = torch.randperm(96, generator=torch.Generator().manual_seed(self.epoch))
        self.epoch += 1
        return iter(order[rank() :: 2].tolist())

    def __len__(self):
        return 48


@broken("covers-dataset", "by OwnShare and by Lightning", **LIGHTNING)
def lightning_shards_a_sharded_sampler():
    _lightning(DataLoader(table(), 8, sampler=OwnShare()), held_out())


def _accelerate(train, val, *, prepares=True, evaluates=True, **options):
    from accelerate import Accelerator, DataLoaderConfiguration

    config = DataLoaderConfiguration(**options)
    accelerator, model = Accelerator(cpu=True, dataloader_config=config), network()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    model, optimizer, prepared, val = accelerator.prepare(model, optimizer, train, val)
    for _ in range(2):
        model.train()
        for x, y in prepared if prepares else train:
            accelerator.backward(nn.functional.cross_entropy(model(x), y))
            optimizer.step()
            optimizer.zero_grad()
        model.train(not evaluates)
        for x, _ in val:
            with torch.no_grad():
                accelerator.gather_for_metrics(model(x))


@correct(f"{ALL} own-randomness", **ACCELERATE)
def accelerate_reshuffles_and_reads_ahead():
    torch.manual_seed(rank())
    _accelerate(shuffled(Augmented(100)), held_out())


@broken("covers-dataset validation-changes-nothing", "accelerate shards what", **ACCELERATE)
def accelerate_shards_twice_and_validates_one_batch_in_training_mode():
    _accelerate(sharded(table()), held_out(16), evaluates=False)


@broken("ranks-differ", "accelerator.prepare()", **ACCELERATE)
def accelerate_loader_is_not_the_prepared_one():
    _accelerate(shuffled(table()), held_out(16), prepares=False)


@correct("covers-dataset epochs-differ validates-all no-leak", **ACCELERATE)
def accelerate_dispatches_a_stream():
    _accelerate(DataLoader(Stream(by_rank=False), 8), held_out(16))


@correct(ALL, **ACCELERATE)
def accelerate_divides_a_stream():
    _accelerate(DataLoader(Stream(by_rank=False), 8), held_out(16), dispatch_batches=False)


@broken("covers-dataset", "sharded twice", **ACCELERATE)
def accelerate_dispatches_one_ranks_share():
    _accelerate(DataLoader(Stream(), 8), held_out(16))


def _texts(count, seed):
    rng = torch.Generator().manual_seed(seed)
    rows = torch.randint(5, 200, (count, 24), generator=rng).tolist()
    return [{"input_ids": row, "attention_mask": [1] * 24, "label": row[0] % 2} for row in rows]


def _trainer(train, val, **options):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=200, num_hidden_layers=1, **sizes)
    arguments = transformers.TrainingArguments(
        "output",
        use_cpu=True,
        ddp_backend="gloo",
        num_train_epochs=2,
        eval_strategy="epoch",
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **options,
    )
    model = transformers.BertForSequenceClassification(config)
    trainer = transformers.Trainer(model, arguments, train_dataset=train, eval_dataset=val)
    trainer.train()
    trainer.evaluate()


@correct(ALL.replace("same-scale validation-changes-nothing", ""), **TRANSFORMERS)
def trainer_accumulates_gradients():
    _trainer(_texts(96, 0), _texts(32, 1), gradient_accumulation_steps=4)


@broken("validates-all no-leak", "4 of its 32 samples", **TRANSFORMERS)
def trainer_drops_last_and_leaks():
    _trainer(_texts(96, 0), _texts(4, 0) + _texts(34, 1), dataloader_drop_last=True)


def _detectron2(val_seed=1, sampler_seed=None):
    from detectron2 import data, engine, evaluation
    from detectron2.data import transforms

    def records(count, seed):
        root = image_folder(f"images-{rank()}-{seed}", count, seed)
        paths = sorted(map(str, Path(root).glob("*/*")))
        return [
            {"file_name": path, "height": 20, "width": 20, "image_id": at}
            for at, path in enumerate(paths)
        ]

    def mapper(is_train):
        steps = [transforms.ResizeShortestEdge(16)] + [transforms.RandomFlip()] * is_train
        return data.DatasetMapper(is_train, augmentations=steps, image_format="BGR")

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Conv2d(3, 2, 3), nn.BatchNorm2d(2))

        def forward(self, inputs):
            output = self.net(torch.stack([each["image"] for each in inputs]) / 255)
            return {"loss": output.mean()} if self.training else output

    torch.manual_seed(rank())
    sampler = data.samplers.TrainingSampler(120, seed=sampler_seed)
    train = data.build_detection_train_loader(
        records(120, 0), mapper=mapper(True), sampler=sampler, total_batch_size=8, num_workers=2
    )
    model = nn.parallel.DistributedDataParallel(Model(), broadcast_buffers=False)
    trainer = engine.SimpleTrainer(model, train, torch.optim.SGD(model.parameters(), 0.01))

    def test():
        loader = data.build_detection_test_loader(records(11, val_seed), mapper=mapper(False))
        evaluation.inference_on_dataset(model, loader, None)

    trainer.register_hooks([engine.hooks.EvalHook(20, test)])
    trainer.train(0, 40)


@correct(ALL.replace("equal-steps covers-dataset", "workers-differ"), **DETECTRON2)
def detectron2_infinite_stream():
    _detectron2()


@broken("ranks-differ no-leak", "another seed", **DETECTRON2)
def detectron2_seeds_by_rank_and_leaks():
    _detectron2(val_seed=0, sampler_seed=rank())
