"""Every hook of the contract. Signature checks, the scaffold and the docs all read this."""

from __future__ import annotations

from dataclasses import dataclass

SUITES = (
    "own_data",
    "merge",
    "filter",
    "weights",
    "splits",
    "sampler",
    "upsampling",
    "records",
    "mapper",
    "loader",
    "mixing",
    "video",
    "bootstrap",
    "detectron2",
    "qat",
    "export",
    "serving",
    "training",
)


@dataclass(frozen=True)
class Hook:
    """A function that a pipeline may supply.

    `signature` lists the arguments. `name!` must be named, `a|b` needs at least one of the two,
    and naming `[name]` switches on the checks for that feature. `feeds` lists the other suites
    that use the hook's output. `slowness` multiplies the time limit of one call.
    """

    name: str
    suite: str
    signature: str
    returns: str
    feeds: tuple[str, ...] = ()
    slowness: int = 1

    @property
    def arguments(self) -> tuple[str, ...]:
        words = self.signature.replace("|", " ").split()
        return (*(word.strip("[]!") for word in words), "workdir")

    @property
    def optional(self) -> tuple[str, ...]:
        return tuple(word.strip("[]") for word in self.signature.split() if word.startswith("["))

    @property
    def required(self) -> tuple[tuple[str, ...], ...]:
        """Groups of arguments, of each of which a hook must name at least one."""
        words = [word for word in self.signature.split() if "!" in word or "|" in word]
        return tuple(tuple(word.strip("!").split("|")) for word in words)


# What a loader is given its images as: detectron2's records, or a dataset on disk.
SOURCES = ("records", "coco_root", "yolo_yaml", "folder_root", "semantic_root")

_MODELS = ("detectron2", "qat")
_RANKS = "rank world_size seed"

_DECLARED = (
    Hook(
        "own_loader",
        "own_data",
        f"is_train! {_RANKS}",
        "The loader just as training builds it, on your own data.",
        slowness=6,
    ),
    Hook(
        "own_classes",
        "own_data",
        "",
        "The model's classes: a list, or a dict from label to name.",
        slowness=6,
    ),
    Hook(
        "merge_datasets",
        "merge",
        "datasets! [whitelists] [category_maps]",
        "One COCO dict, or a dict of detectron2 `records` and their `thing_classes`.",
        feeds=_MODELS,
    ),
    Hook(
        "write_filtered_json",
        "filter",
        "source! keep!",
        "The path of a COCO file with only those classes.",
        feeds=_MODELS,
    ),
    Hook(
        "filter_dataset",
        "filter",
        "dataset! keep!",
        "The dataset with only those classes, in any form that `merge_datasets` may return.",
    ),
    Hook(
        "repeat_factors",
        "weights",
        "datasets! threshold! [dataset_weights]",
        "One float per image, in order, up to one common scale.",
    ),
    Hook(
        "split_dataset",
        "splits",
        "dataset! fractions! seed [groups]",
        "A list with one COCO dict per fraction.",
    ),
    Hook(
        "make_sampler",
        "sampler",
        f"weights|size {_RANKS}",
        "An iterable of indices or batches. Without `__len__` it is infinite.",
    ),
    Hook(
        "make_eval_sampler",
        "sampler",
        "size! rank world_size",
        "Indices. Over all ranks, each exactly once.",
    ),
    Hook(
        "check_upsampling",
        "upsampling",
        "is_train resampled factors! num_sources",
        "Nothing. It raises if it rejects the settings.",
    ),
    Hook(
        "make_shard_loader",
        "upsampling",
        f"sources! is_train resampled factors workers {_RANKS}",
        "A function from epoch to that rank's sample keys.",
        slowness=2,
    ),
    Hook(
        "keep_record",
        "records",
        "record! [min_keypoints] [mask_on] [densepose_on]",
        "Whether the image is trained on.",
    ),
    Hook(
        "map_record",
        "mapper",
        "record! is_train [keypoint_names]",
        "A `pipecert.Sample`, or a detectron2 model input.",
        feeds=_MODELS,
    ),
    Hook(
        "make_loader",
        "loader",
        f"{'|'.join(SOURCES)} is_train batch_size workers {_RANKS}",
        "An iterable of batches, in any known format or as lists of `pipecert.Sample`.",
        feeds=_MODELS,
        slowness=2,
    ),
    Hook("class_names", "loader", "|".join(SOURCES), "A list, or a dict from label to name."),
    Hook(
        "mix_loaders",
        "mixing",
        "loaders! ratios! batch_size! seed",
        "An infinite iterable of lists of `batch_size` items.",
    ),
    Hook("select_frames", "video", "timestamps! strategy! k! seed", "The chosen timestamps."),
    Hook(
        "make_bootstrap_loader",
        "bootstrap",
        "model! images! batch_size! inference_batch_size min_score!",
        "Batches labelled by the model's own predictions.",
    ),
    Hook(
        "to_dataset_ids",
        "detectron2",
        "labels! dataset_index datasets",
        "The source category ids under which those predicted labels are scored.",
    ),
    Hook(
        "score_predictions",
        "detectron2",
        "predictions! dataset! classes [whitelist] [category_map]",
        "COCO's box AP on that test set, in 0..100 or 0..1.",
    ),
    Hook(
        "prepare_qat",
        "qat",
        "model! example_batch",
        "The model, ready for quantization-aware training.",
        slowness=6,
    ),
    Hook(
        "resume_qat",
        "qat",
        "model! fresh_model example_batch",
        "The model that a restarted job gets: `model` saved, and loaded from `fresh_model` on.",
        slowness=6,
    ),
    Hook(
        "own_model",
        "qat",
        "num_classes",
        "A small float model of yours, which takes the place of the tiny detectors.",
        slowness=6,
    ),
    Hook("convert_qat", "qat", "model!", "The quantized model.", slowness=6),
    Hook("validate", "qat", "model! batches!", "Nothing. It runs a validation pass.", slowness=2),
    Hook(
        "to_export_inputs",
        "export",
        "batch! size_divisibility",
        "`(NCHW tensor, im_info)`, padded at the right and bottom.",
    ),
    Hook(
        "assemble_outputs",
        "export",
        "image_sizes! outputs! [force_mask_on]",
        "A list of `Instances`, one per image.",
    ),
    Hook(
        "export_model",
        "export",
        "model! example_batch",
        "A callable that takes a batch and predicts as the model does.",
        slowness=6,
    ),
    Hook("serve_image", "serving", "path!", "The CHW input that the deployed model gets."),
    Hook(
        "restore_boxes",
        "serving",
        "boxes! path",
        "Those XYXY boxes of the served image, in the pixels of the upright original.",
    ),
    Hook(
        "training_command",
        "training",
        "",
        "A short training run, as a list of strings. It is watched once, for all checks.",
        slowness=20,
    ),
)

HOOKS = {hook.name: hook for hook in _DECLARED}

# Under pytest-xdist, it names the folder in which workers share one run of `training_command`.
SHARED_VARIABLE = "PIPECERT_SHARED"
