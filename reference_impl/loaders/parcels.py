"""Send a batch from a DataLoader worker with its small tensors in the message itself.

torch gives each tensor a shared-memory file and a socket handshake, which for a few boxes or
labels takes far longer than a copy does.
"""

from __future__ import annotations

import io
import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.utils.data import get_worker_info

_MOST_COPIED_BYTES = 1 << 17
_NUMPY_TYPES = {torch.bool, torch.uint8, torch.int32, torch.int64, torch.float32, torch.float64}


def collate(samples: list[Any]) -> list[Any]:
    """The samples as a list, which arrives as a plain one."""
    return samples if get_worker_info() is None else _Parcel(samples)


class _Parcel(list[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        packed = io.BytesIO()
        _Packer(packed).dump(list(self))
        return pickle.loads, (packed.getvalue(),)


class _Packer(ForkingPickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not torch.Tensor or vars(value) or value.requires_grad:
            return NotImplemented
        is_plain = value.is_cpu and value.layout is torch.strided and not value.is_nested
        if is_plain and value.dtype in _NUMPY_TYPES and value.nbytes <= _MOST_COPIED_BYTES:
            return torch.tensor, (value.numpy(force=True),)
        return NotImplemented
