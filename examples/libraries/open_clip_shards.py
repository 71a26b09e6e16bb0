"""open_clip's loader of tar shards. A sample's caption is its key, so captions are passed on."""

import os
from argparse import Namespace

from open_clip.model_traits import CLIP_TRAITS
from open_clip_train.data import get_wds_dataset

import pipecert

traits = pipecert.Traits(sampler_seeding="global_per_rank")

# Each epoch first fills the shuffle buffer, and the default of 5,000 samples makes a run slow.
os.environ["OPENCLIP_WDS_SAMPLE_SHUFFLE_SIZE"] = "32"
os.environ["OPENCLIP_WDS_SAMPLE_SHUFFLE_INITIAL"] = "16"


def _dataset(sources, is_train, resampled, factors, workers=0, world_size=1, seed=0, samples=None):
    shards = "::".join(sources)
    args = Namespace(train_data=shards, val_data=shards, dataset_resampled=resampled, seed=seed)
    args.train_data_upsampling_factors = None if factors is None else "::".join(map(str, factors))
    args.train_num_samples = args.val_num_samples = samples
    args.batch_size, args.workers, args.world_size = 1, workers, world_size
    untouched = {"preprocess_img": lambda image: 0, "tokenizer": lambda text: [text]}
    return get_wds_dataset(args, is_train=is_train, model_traits=CLIP_TRAITS, **untouched)


def check_upsampling(is_train, resampled, factors, num_sources):
    _dataset([f"{n}.tar" for n in range(num_sources)], is_train, resampled, factors, samples=64)


def make_shard_loader(sources, is_train, resampled, factors, workers, rank, world_size, seed):
    patterns = ["{" + ",".join(map(str, s)) + "}" if s[1:] else str(s[0]) for s in sources]
    data = _dataset(patterns, is_train, resampled, factors, workers, world_size, seed)

    def keys(epoch):
        data.set_epoch(epoch)
        if not is_train and rank > 0:  # open_clip validates on rank 0 alone.
            return []
        return (key for batch in data.dataloader for key in batch["text"])

    return keys
