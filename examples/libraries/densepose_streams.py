"""DensePose's keep predicate, CombinedDataLoader, frame selectors and InferenceBasedLoader."""

from densepose import add_densepose_config
from densepose.data import build
from densepose.data.combined_loader import CombinedDataLoader
from densepose.data.inference_based_loader import InferenceBasedLoader, ScoreBasedFilter
from densepose.data.samplers import PredictionToGroundTruthSampler
from detectron2.config import CfgNode, get_cfg

_CFG = get_cfg()
add_densepose_config(_CFG)
_CFG.MODEL.KEYPOINT_ON = True


def keep_record(record, min_keypoints, mask_on, densepose_on):
    _CFG.MODEL.ROI_KEYPOINT_HEAD.MIN_KEYPOINTS_PER_IMAGE = min_keypoints
    _CFG.MODEL.MASK_ON, _CFG.MODEL.DENSEPOSE_ON = mask_on, densepose_on
    return build._get_train_keep_instance_predicate(_CFG)(record)


def mix_loaders(loaders, ratios, batch_size):
    return CombinedDataLoader(loaders, batch_size, ratios)


def select_frames(timestamps, strategy, k):
    select = build.build_frame_selector(CfgNode({"STRATEGY": strategy, "NUM_IMAGES": k}))
    return select(timestamps) if select else timestamps


def make_bootstrap_loader(model, images, batch_size, inference_batch_size, min_score):
    return InferenceBasedLoader(
        model,
        data_loader=[[{"images": images, "categories": [None] * len(images)}]],
        data_sampler=PredictionToGroundTruthSampler(),
        data_filter=ScoreBasedFilter(min_score),
        batch_size=batch_size,
        inference_batch_size=inference_batch_size,
    )
