"""What a trainer may stumble over, in a loader that breaks no rule, is a warning."""

import random

import numpy as np
import pytest
from PIL import Image
from torch.utils.data import BatchSampler, DataLoader
from torchvision.transforms import ToTensor

from pipecert import Sample, Traits
from pipecert.harness.checks.heartbeat import Heartbeat
from pipecert.harness.checks.run import Run
from pipecert.harness.contract.pipeline import Pipeline, Shape
from pipecert.harness.drivers.loaders.cases import LoaderCase
from pipecert.harness.drivers.shards.cases import ShardCase
from pipecert.harness.images.cases import WIDE, SceneCase
from pipecert.suites import loader, mapper, upsampling
from tests.correct.loader._parts import Images
from tests.correct.upsampling._keys import keys_in


def warnings_of(check, case, name, hook, folder):
    """Ranks are kept by the pipeline's name, so each has its own."""
    shape = Shape({name: hook.__code__.co_varnames[: hook.__code__.co_argcount]}, Traits())
    run = Run(Pipeline(folder.name, shape, {name: hook}), Heartbeat(300), folder, alpha=1e-9)
    check.function(run, case)
    return " ".join(run.warnings)


@pytest.mark.parametrize("length", [1, 2])
def test_validation_that_is_longer_than_its_len(length, tmp_path):
    def make_loader(records, is_train):
        sized = type("Sized", (DataLoader,), {"__len__": lambda _: length})
        return sized(Images(records, is_train), 4, collate_fn=list)

    check, case = loader.validation_sees_each_image_once, LoaderCase(7, 4, is_train=False)
    said = warnings_of(check, case, "make_loader", make_loader, tmp_path)
    assert ("Lightning stops at len" in said) == (length == 1)


@pytest.mark.parametrize("clips", [True, False])
def test_boxes_that_reach_outside_the_image(clips, tmp_path):
    def map_record(record):
        image = ToTensor()(Image.open(record["file_name"]))[:, :, : record["width"] * 5 // 8]
        boxes = np.array([each["bbox"] for each in record["annotations"]], float)
        boxes[:, 2:] += boxes[:, :2]
        boxes = boxes[boxes[:, 0] < image.shape[2] - 2]
        boxes[:, 2] = boxes[:, 2].clip(0, image.shape[2] if clips else None)
        return Sample(image, boxes, [0] * len(boxes))

    check, case = mapper.boxes_follow_objects, SceneCase(WIDE)
    said = warnings_of(check, case, "map_record", map_record, tmp_path)
    assert ("unclipped" in said) != clips


class Shuffled:
    def __init__(self, size):
        self.size, self.epoch = size, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(random.Random(self.epoch).sample(range(self.size), self.size))


@pytest.mark.parametrize("is_hidden", [True, False])
def test_set_epoch_only_on_the_batch_sampler(is_hidden, tmp_path):
    class Batches:
        def __init__(self, order):
            self.set_epoch, self._order = order.set_epoch, order
            self.sampler = None if is_hidden else order

        def __iter__(self):
            return iter(BatchSampler(self._order, 2, False))

    def make_loader(records, is_train):
        batches = Batches(Shuffled(len(records)))
        return DataLoader(Images(records, is_train), batch_sampler=batches, collate_fn=list)

    said = warnings_of(
        loader.epochs_differ, LoaderCase(16, 2), "make_loader", make_loader, tmp_path
    )
    assert ("only on its batch_sampler" in said) == is_hidden


@pytest.mark.parametrize("is_mixed", [True, False])
def test_ranks_that_each_read_one_source(is_mixed, tmp_path):
    def make_shard_loader(sources, rank, seed):
        def keys(epoch):
            shards = sources[0] + sources[1] if is_mixed else sources[rank]
            drawn = random.Random(f"{seed} {epoch} {rank}").choices(shards, k=4)
            return [key for shard in drawn for key in keys_in(shard)]

        return keys

    case = ShardCase([[3] * 4, [3] * 4], world_size=2)
    said = warnings_of(
        upsampling.source_shares, case, "make_shard_loader", make_shard_loader, tmp_path
    )
    assert ("batches are unmixed" in said) != is_mixed
