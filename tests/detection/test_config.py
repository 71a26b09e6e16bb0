"""Data settings, from a CfgNode or from parsed YAML."""

import re
import subprocess
import sys

import pytest
import yaml
from detectron2.config import CfgNode, get_cfg

from pipecert.reference_impl.config import ConfigError, DataSettings

YAML = """
DATASETS:
  TRAIN: ("people", "animals")
  TEST: ("people_val",)
  WHITELISTED_CATEGORIES: {animals: [225, 378]}
  CATEGORY_MAPS: {animals: {"225": 1}}
  TRAIN_REPEAT_FACTOR: [[animals, 2.5]]
DATALOADER: {SAMPLER_TRAIN: WeightedCategoryTrainingSampler, REPEAT_THRESHOLD: 1e-3}
MODEL: {KEYPOINT_ON: true}
D2GO_DATA: {DATASETS: {TRAIN_CATEGORIES: [person]}}
DENSEPOSE_EVALUATION: {DISTRIBUTED_INFERENCE: false}
"""


def test_yaml_and_cfgnode_give_the_same_settings():
    cfg = get_cfg()
    cfg.set_new_allowed(True)
    cfg.merge_from_other_cfg(CfgNode(yaml.safe_load(YAML)))
    expected = DataSettings(
        train=["people", "animals"],
        test=["people_val"],
        whitelists={"animals": [225, 378]},
        category_maps={"animals": {225: 1}},
        dataset_weights={"animals": 2.5},
        sampler="WeightedCategoryTrainingSampler",
        repeat_threshold=0.001,
        min_keypoints=1,
        train_categories=["person"],
        distributed_inference=False,
    )
    assert DataSettings.from_config(yaml.safe_load(YAML)) == expected
    assert DataSettings.from_config(cfg) == expected
    assert (expected.merges_by, expected.weight_of("animals")) == ("id", 2.5)


def test_defaults_are_those_of_detectron2():
    assert DataSettings.from_config(get_cfg()) == DataSettings.from_config({}) == DataSettings()
    assert DataSettings().merges_by == "name"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[]", "a config is a mapping"),
        ("DATASETS: 3", "DATASETS must be a section"),
        ('DATASETS: {TRAIN: ("a")}', "DATASETS.TRAIN (train): expected a list"),
        ("DATASETS: {CATEGORY_MAPS: {a: {1: 2.5}}}", "a category id or name"),
        ("DATASETS: {CATEGORY_MAPS: {a: {1: 2, '1': 3}}}", "given twice"),
        ("DATASETS: {TRAIN: [cats], TRAIN_REPEAT_FACTOR: [[cat, 2]]}", "Did you mean 'cats'?"),
        ("DATASETS: {TRAIN: [a], TRAIN_REPEAT_FACTOR: [[a, .nan]]}", "a finite number"),
        ("DATASETS: {TRAIN: [a], TRAIN_REPEAT_FACTOR: [[a]]}", "pairs"),
        ("DATALOADER: {SAMPLER_TRAIN: TrainSampler}", "Did you mean 'TrainingSampler'?"),
        ("DATALOADER: {RANDOM_SUBSET_RATIO: 0}", "above 0"),
        ("SOLVER: {IMS_PER_BATCH: 0}", "SOLVER.IMS_PER_BATCH"),
        ("MODEL: {KEYPOINT_ON: 2}", "MODEL.KEYPOINT_ON: expected True or False"),
        (
            "{MODEL: {LOAD_PROPOSALS: true}, DATASETS: {TRAIN: [a, b], PROPOSAL_FILES_TRAIN: [f]}}",
            "PROPOSAL_FILES_TRAIN (train_proposals) lists 1 files",
        ),
    ],
)
def test_a_bad_setting_is_named(text, says):
    with pytest.raises(ConfigError, match=re.escape(says)):
        DataSettings.from_config(yaml.safe_load(text))


def test_settings_without_effect_are_listed():
    settings = DataSettings(train=["a"], whitelists={"b": [1]}, dataset_weights={"a": 2})
    stray, ignored = settings.unused()
    assert "'b'" in stray and "WeightedTrainingSampler" in ignored
    assert settings.weight_of("a") == 1


def test_settings_and_suites_need_no_torch():
    modules = "pipecert.reference_impl.config, pipecert.suites.mapper, pipecert.suites.loader"
    code = f"import sys, {modules}; assert not {{'torch', 'detectron2'}} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
