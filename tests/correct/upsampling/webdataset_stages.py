"""webdataset's own stages, as open_clip joins them: whole shards, a clock-seeded shuffle."""

import random

import webdataset as wds

from pipecert.reference_impl.upsampling import check_upsampling


def make_shard_loader(sources, is_train, resampled, factors, workers, seed):
    factors = check_upsampling(is_train, resampled, factors, len(sources)) or [1] * len(sources)
    urls = [{"url": str(shard)} for source in sources for shard in source]
    weights = [factor for factor, source in zip(factors, sources, strict=True) for _ in source]

    def draw(epoch):
        rank, _, worker, _ = wds.utils.pytorch_worker_info()
        generator = random.Random(seed + epoch + rank * max(workers, 1) + worker)
        while True:
            yield from map(dict, generator.choices(urls, weights))

    def order(epoch):
        return map(dict, random.Random(seed + epoch).sample(urls, len(urls)) if is_train else urls)

    def keys(epoch):
        is_drawn = is_train and resampled
        split = [lambda: order(epoch), wds.split_by_node, wds.split_by_worker]
        shuffle = [wds.shuffle(20, initial=10)] if is_train else []
        stages = [lambda: draw(epoch)] if is_drawn else split
        stages += [wds.tarfile_to_samples(), *shuffle, wds.to_tuple("__key__"), wds.batched(8)]
        pipeline = wds.DataPipeline(*stages)
        pipeline = pipeline.with_epoch(6) if is_drawn else pipeline
        for (batch,) in wds.WebLoader(pipeline, batch_size=None, num_workers=workers):
            yield from batch

    return keys
