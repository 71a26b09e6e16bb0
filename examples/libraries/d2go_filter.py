"""d2go's class filter, which `D2GO_DATA.DATASETS.TRAIN_CATEGORIES` switches on."""

from hashlib import sha256
from pathlib import Path

from d2go.data.datasets import ANN_FN, IM_DIR, register_dataset_split
from d2go.data.utils import AdhocDatasetManager, COCOWithClassesToUse
from detectron2.data import DatasetCatalog, MetadataCatalog


def write_filtered_json(source, keep):
    name = sha256(bytes(source) + source.read_bytes()).hexdigest()  # One name for each dataset.
    if name not in DatasetCatalog:
        register_dataset_split(name, {ANN_FN: str(source), IM_DIR: str(source.parent)})
    subset = COCOWithClassesToUse(name, keep)
    AdhocDatasetManager.add(subset)
    return Path(MetadataCatalog.get(subset.new_ds_name).json_file)
