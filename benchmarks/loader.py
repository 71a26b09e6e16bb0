"""Our training loader beside detectron2's, from the same config on the same COCO-sized file.

python -m benchmarks.loader [--scale 1] [--batches 40]
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.make_coco import HEIGHT, WIDTH, make_coco
from benchmarks.measuring import measure, print_table
from pipecert.reference_impl.coco.reader import CocoReader

BATCH_SIZE = 8
PICTURES = 16


def write_dataset(folder: Path, scale: float) -> None:
    """Annotations, and a link from each image's name to one of a few photo-sized JPEGs."""
    (folder / "images").mkdir(parents=True)
    make_coco(folder / "instances.json", scale)
    rng = np.random.default_rng(0)
    for number in range(PICTURES):
        noise = rng.integers(0, 256, (HEIGHT // 4, WIDTH // 4, 3), dtype=np.uint8)
        Image.fromarray(noise).resize((WIDTH, HEIGHT)).save(folder / f"{number}.jpg", quality=90)
    with CocoReader(folder / "instances.json") as reader:
        for number, image in enumerate(itertools.chain.from_iterable(reader.images())):
            (folder / "images" / image.file_name).symlink_to(folder / f"{number % PICTURES}.jpg")


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def load(who: str, folder: Path, workers: int, batches: int) -> None:
    """Print the CPU seconds to the first batch, and the images per CPU second after it."""
    from detectron2.config import get_cfg
    from detectron2.data import build_detection_train_loader
    from detectron2.data.datasets import register_coco_instances

    from pipecert.reference_impl.loaders import build_train_loader

    register_coco_instances("coco_like", {}, str(folder / "instances.json"), str(folder / "images"))
    cfg = get_cfg()
    cfg.DATASETS.TRAIN, cfg.MODEL.MASK_ON, cfg.SEED = ("coco_like",), True, 0
    cfg.SOLVER.IMS_PER_BATCH, cfg.DATALOADER.NUM_WORKERS = BATCH_SIZE, workers
    started = cpu_seconds()
    loader = iter((build_train_loader if who == "pipecert" else build_detection_train_loader)(cfg))
    next(loader)
    first = cpu_seconds()
    images = sum(map(len, itertools.islice(loader, batches)))
    if workers:
        del loader  # The workers' time counts once they have ended.
    print(json.dumps([first - started, images / (cpu_seconds() - first)]))


def run(who: str, folder: Path, workers: int, batches: int) -> tuple[float, float, float]:
    child = ["--child", who, str(folder), str(workers), "--batches", str(batches)]
    cost = measure([sys.executable, "-W", "ignore", "-m", "benchmarks.loader", *child])
    first, rate = json.loads(cost.output.splitlines()[-1])
    return first, rate, cost.peak_mib


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="size relative to train2017")
    parser.add_argument("--batches", type=int, default=40)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        who, folder, workers = args.child
        load(who, Path(folder), int(workers), args.batches)
        return
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        large, small = Path(scratch, "large"), Path(scratch, "small")
        write_dataset(large, args.scale)
        write_dataset(small, 0.01)
        columns = []
        for who in ("pipecert", "detectron2"):
            first, rate, peak = run(who, large, 0, args.batches)
            columns.append([first, peak, rate, run(who, small, 2, args.batches)[1]])
    titles = [
        "CPU seconds to the first batch",
        "Peak MiB",
        "Images per CPU second, no workers",
        "Images per CPU second, 2 workers",
    ]
    print_table(
        ["", "pipecert", "detectron2", "Ratio"],
        [
            [title, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]
            for title, ours, theirs in zip(titles, *columns, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
