"""Precomputed proposals, in the pickle files that detectron2 writes."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.structures import BoxMode
from detectron2.utils.file_io import PathManager

from pipecert.reference_impl.config import ConfigError


class Proposals:
    """The file is a pickle, which can run code: load only files that you trust."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            with PathManager.open(path, "rb") if "://" in path else Path(path).open("rb") as file:
                stored = pickle.load(file, encoding="latin1")
        except Exception as error:  # Unpickling something else can raise anything.
            raise ConfigError(f"the proposal file {path} cannot be read: {error}") from error
        stored = stored if isinstance(stored, Mapping) else {}
        # The second names are Detectron 1's.
        ids = stored.get("ids", stored.get("indexes"))
        self._logits = stored.get("objectness_logits", stored.get("scores"))
        self._boxes: Any = stored.get("boxes")
        columns: tuple[Any, ...] = (ids, self._boxes, self._logits)
        if any(column is None for column in columns) or len(set(map(len, columns))) != 1:
            raise ConfigError(
                f"the proposal file {path} must hold `ids`, `boxes` and `objectness_logits`, "
                "with one entry for each image"
            )
        self._rows = {str(id_): row for row, id_ in enumerate(ids)}
        self._mode = BoxMode(stored.get("bbox_mode", BoxMode.XYXY_ABS))

    def require(self, record: Mapping[str, Any]) -> int:
        """The place of a record's image in the file."""
        if (row := self._rows.get(str(record.get("image_id")))) is None:
            raise ConfigError(
                f"the proposal file {self._path} has nothing for the image "
                f"{record.get('image_id')!r} ({record.get('file_name')})"
            )
        return row

    def fields(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """What a mapper reads, with the best proposal first."""
        row = self.require(record)
        logits = np.asarray(self._logits[row])
        best_first = np.argsort(-logits, kind="stable")
        return {
            "proposal_boxes": np.asarray(self._boxes[row]).reshape(-1, 4)[best_first],
            "proposal_objectness_logits": logits[best_first],
            "proposal_bbox_mode": self._mode,
        }
