"""The reference's train and test loaders."""

import copy
import itertools
import json
import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import load_coco_json, register_coco_instances

from pipecert.harness.images.painting import paint_coco, painted_records
from pipecert.reference_impl.config import ConfigError, DataSettings
from pipecert.reference_impl.labels import MergedNamesWarning
from pipecert.reference_impl.loaders import (
    DetectionData,
    build_test_loader,
    build_train_loader,
    eval_batches,
    train_batches,
)
from pipecert.reference_impl.mapper import DetectionMapper, ImageError

DATASETS = {
    "pets": ({1: "cat", 2: "dog"}, [[1], [1], [1, 2], []]),
    "zoo": ({5: "dog", 7: "wolf", 9: "emu"}, [[5], [7], [9]]),
    "val": ({1: "yak", 2: "wolf", 3: "cat"}, [[1, 2, 3], []]),
    "none": ({1: "cat"}, []),
}


@pytest.fixture
def files(tmp_path):
    found = {}
    for name, (classes, contents) in DATASETS.items():
        objects = [(image, id_) for image, ids in enumerate(contents) for id_ in ids]
        coco = {
            "categories": [{"id": id_, "name": each} for id_, each in classes.items()],
            "images": [{"id": i, "width": 40, "height": 30} for i in range(len(contents))],
            "annotations": [
                {"id": n, "image_id": image, "category_id": id_, "bbox": [n, 2, 9, 9]}
                for n, (image, id_) in enumerate(objects, 1)
            ],
        }
        (tmp_path / f"{name}.json").write_text(json.dumps(paint_coco(coco, tmp_path / name)))
        found[name] = (tmp_path / f"{name}.json", tmp_path / name)
    return found


@pytest.fixture
def catalog():
    before = set(DatasetCatalog), set(MetadataCatalog)
    yield
    for registry, names in zip((DatasetCatalog, MetadataCatalog), before, strict=True):
        for name in set(registry) - names:
            registry.remove(name)


def data_of(files, **settings):
    defaults = {"train": ["pets", "zoo"], "workers": 0, "batch_size": 2, "seed": 0}
    return DetectionData(DataSettings(**{**defaults, **settings}), files)


def named(data, records):
    return [[data.classes[a["category_id"]] for a in record["annotations"]] for record in records]


def take(loader, batches):
    return [item for batch in itertools.islice(loader, batches) for item in batch]


def test_whitelist_then_map_then_filter(files):
    data = data_of(files, whitelists={"zoo": ["wolf"]}, category_maps={"zoo": {"wolf": "dog"}})
    assert data.classes == ["cat", "dog"]
    assert named(data, data.train_records()) == [["cat"], ["cat"], ["cat", "dog"], ["dog"]]


def test_ids_merge_by_id_and_may_map_into_another_dataset(files):
    data = data_of(files, whitelists={"zoo": [7, 9]}, category_maps={"zoo": {"7": 2}})
    with pytest.warns(MergedNamesWarning):
        assert data.classes == ["cat", "dog", "emu"]
    assert named(data, data.train_records()[-2:]) == [["dog"], ["emu"]]


def test_a_test_set_gets_the_training_labels_and_keeps_every_image(files):
    data = data_of(files, train_categories=["wolf", "cat", "emu"])
    assert data.classes == ["wolf", "cat", "emu"]
    assert named(data, data.test_records("val")) == [["wolf", "cat"], []]
    assert data.dataset_ids("val") == [2, 3, None]
    assert data_of(files, test_categories=["cat"]).dataset_ids("val") == [3, None, None, None]


def test_distributed_inference(files):
    def ids(data):
        loaders = [data.test_loader("zoo", dict, rank=rank, world_size=2) for rank in range(2)]
        return [[item["image_id"] for item in take(loader, 9)] for loader in loaders]

    assert ids(data_of(files)) == [[0, 1], [2]]
    assert ids(data_of(files, distributed_inference=False)) == [[0, 1, 2]] * 2


@pytest.mark.parametrize(
    ("sampler", "sqrt", "expected"),
    [
        ("WeightedTrainingSampler", True, [1, 1, 1, 2, 2, 2]),
        ("WeightedCategoryTrainingSampler", True, [1, 1, 3**0.5, *[2 * 3**0.5] * 3]),
        ("RepeatFactorTrainingSampler", False, [2, 2, 3, 3, 6, 6]),
    ],
)
def test_weighted_samplers(files, sampler, sqrt, expected):
    weights = {"zoo": 2} if "Weighted" in sampler else {}
    data = data_of(
        files, sampler=sampler, dataset_weights=weights, repeat_threshold=1, repeat_sqrt=sqrt
    )
    assert data.train_weights() == pytest.approx(expected)
    counts = Counter(item["file_name"] for item in take(data.train_loader(dict), 600))
    shares = [counts[record["file_name"]] / 1200 for record in data.train_records()]
    assert shares == pytest.approx(np.array(expected) / sum(expected), abs=0.04)


def test_random_subset(files):
    data = data_of(files, sampler="RandomSubsetTrainingSampler", subset_ratio=0.5)
    assert len({item["file_name"] for item in take(data.train_loader(dict), 12)}) == 3


def test_a_catalog_is_never_changed_and_may_list_a_dataset_twice(files, tmp_path, catalog):
    records = painted_records(tmp_path, 3, classes=2)
    del records[0]["annotations"][0]["segmentation"], records[1]["annotations"][:]
    before = copy.deepcopy(records)
    DatasetCatalog.register("own", lambda: records)
    MetadataCatalog.get("own").thing_classes = ["dog", "cat"]
    for _ in range(2):
        data = data_of(files, train=["pets", "own", "own"])
        assert named(data, data.train_records()[3:]) == [["dog", "cat"]] * 4
    assert records == before
    assert MetadataCatalog.get("own").thing_classes == ["dog", "cat"]
    assert len(data_of(files, train=["own"], mask_on=True).train_records()) == 2
    assert len(data_of(files, train=["own"], filter_empty=False).train_records()) == 3
    dense = DataSettings(train=["own"], densepose_on=True, coarse_segm_trained_by_masks=True)
    assert len(DetectionData(dense).train_records()) == 2
    with pytest.raises(ConfigError, match="none of the 3 images of the dataset 'own'"):
        DetectionData(replace(dense, coarse_segm_trained_by_masks=False)).train_records()


def test_densepose_catalogs_keep_their_category_ids(catalog):
    DatasetCatalog.register("dense", lambda: [{"annotations": [{"category_id": 225}]}])
    MetadataCatalog.get("dense").categories = {76: "bear", 225: "cat"}
    data = data_of({}, train=["dense"])
    assert named(data, data.train_records()) == [["cat"]]


@pytest.mark.parametrize(
    "name", ["mmpose_coco_keypoints.json", "labelformat_instances_crowd.json", "darwin_rle.json"]
)
def test_records_of_real_files_are_those_of_detectron2(shared_coco, catalog, name):
    theirs = load_coco_json(str(shared_coco / name), "root", "theirs")
    ours = data_of({"ours": (shared_coco / name, "root")}, train=["ours"]).test_records("ours")
    ours = sorted(ours, key=lambda record: record["image_id"])
    for mine, record in zip(ours, theirs, strict=True):
        pairs = zip(mine.pop("annotations"), record.pop("annotations"), strict=True)
        assert all({key: a[key] for key in b} == b for a, b in pairs)
        assert mine == record


def test_loaders_from_a_config_with_proposals(files, tmp_path, catalog):
    for name in ("pets", "val"):
        register_coco_instances(name, {}, *map(str, files[name]))
    boxes, logits = np.array([[0, 0, 5, 5], [0, 0, 40, 30.0]]), np.array([0.1, 0.9])
    stored = {"ids": [0, 1, 2], "boxes": [boxes] * 3, "objectness_logits": [logits] * 3}
    (tmp_path / "p.pkl").write_bytes(pickle.dumps(stored))
    cfg = get_cfg()
    cfg.DATASETS.TRAIN, cfg.DATASETS.TEST = ("pets",), ("val",)
    cfg.DATASETS.PROPOSAL_FILES_TRAIN = cfg.DATASETS.PROPOSAL_FILES_TEST = (f"{tmp_path}/p.pkl",)
    cfg.MODEL.LOAD_PROPOSALS, cfg.DATALOADER.NUM_WORKERS, cfg.SOLVER.IMS_PER_BATCH = True, 0, 2
    cfg.INPUT.MIN_SIZE_TRAIN, cfg.INPUT.MIN_SIZE_TEST = (60,), 60
    items = take(build_train_loader(cfg), 1) + take(build_test_loader(cfg, "val"), 9)
    assert ["instances" in item for item in items] == [True, True, False, False]
    assert all(i["proposals"].proposal_boxes.tensor[0].tolist() == [0, 0, 80, 60] for i in items)
    assert MetadataCatalog.get("pets").thing_classes == ["cat", "dog"]
    cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS = False
    with pytest.raises(ConfigError, match=r"p\.pkl has nothing for the image 3"):
        build_train_loader(cfg)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"batch_size": 3}, r"IMS_PER_BATCH \(batch_size\) is 3, .* 2 rank"),
        ({"train": []}, "DATASETS.TRAIN .* lists no dataset"),
        ({"train": ["pets", "none"]}, "'none' is empty"),
        ({"train": ["nowhere"]}, "unknown dataset 'nowhere'"),
        ({"whitelists": {"zoo": ["wolv"]}}, "WHITELISTED_CATEGORIES .* Did you mean 'wolf'"),
        ({"whitelists": {"zoo": []}}, "none of the 3 images of the dataset 'zoo'"),
        ({"category_maps": {"zoo": {7: 99}}}, "CATEGORY_MAPS .* category id 99"),
        ({"train_proposals": ["absent.pkl"] * 2}, "absent.pkl cannot be read"),
    ],
)
def test_errors_name_the_setting_or_the_file(files, settings, says):
    with pytest.raises(ConfigError, match=says):
        data_of(files, **settings).train_loader(dict, rank=0, world_size=2)


def test_a_missing_image_is_named_from_a_worker(files):
    (files["zoo"][1] / "1.png").unlink()
    with pytest.raises(ImageError, match=r"zoo/1\.png is missing"):
        list(data_of(files, workers=1).test_loader("zoo", DetectionMapper(is_train=False)))


def test_batches_depend_on_the_seed_alone_and_leave_the_global_generators():
    records = [{"id": i, "width": 2 + i % 2 * 2, "height": 3} for i in range(9)]

    def batches(count, **options):
        mapper = lambda r: {**r, "dice": (np.random.rand(), torch.rand(1).item())}  # noqa: E731
        return list(
            itertools.islice(train_batches(records, mapper, batch_size=2, **options), count)
        )

    state = torch.get_rng_state(), np.random.get_state()[1].copy()
    plain = batches(8)
    assert torch.equal(state[0], torch.get_rng_state())
    assert (state[1] == np.random.get_state()[1]).all()
    assert plain == batches(8, workers=2) != batches(8, seed=1)
    assert plain[5:] == batches(3, start=5)
    assert all(first["width"] == second["width"] for first, second in plain)
    assert len({item["dice"] for batch in plain for item in batch}) == 16


def test_a_mapper_may_skip_records_in_training_only():
    records = [{"id": i, "file_name": f"{i}.png"} for i in range(4)]

    def mapper(record):
        return record if record["id"] % 2 else None

    loader = train_batches(records, mapper, batch_size=2, weights=[1, 1, 1, 0])
    assert [item["id"] for item in take(loader, 10)] == [1] * 20
    with pytest.raises(ValueError, match=r"skipped 0\.png"):
        list(eval_batches(records, mapper))
    with pytest.raises(ValueError, match="100 times in a row"):
        take(train_batches(records[:1], mapper, batch_size=1), 1)


def tensors_of_all_kinds(record):
    return {
        "small": torch.arange(6).view(2, 3).T,
        "empty": torch.zeros(0, 4),
        "number": torch.tensor(0.5, dtype=torch.float64),
        "large": torch.ones(3, 400, 400, dtype=torch.uint8),
        "half": torch.ones(2, dtype=torch.bfloat16),
        "parameter": torch.nn.Parameter(torch.ones(2)),
        "sparse": torch.eye(2).to_sparse(),
    }


def test_workers_copy_small_tensors_and_share_large_ones():
    [batch] = eval_batches([{}], tensors_of_all_kinds, workers=1)
    assert type(batch) is list
    torch.testing.assert_close(batch[0], tensors_of_all_kinds({}), rtol=0, atol=0)
    assert type(batch[0]["parameter"]) is torch.nn.Parameter
    assert [batch[0][name].is_shared() for name in ("small", "large")] == [False, True]
