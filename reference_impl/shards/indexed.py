"""Any sample of plain tar shards, by its number."""

from __future__ import annotations

import bisect
import itertools
import operator
import os
import random
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from filelock import Timeout
from torch.utils.data import Dataset

from pipecert.reference_impl.coco.cache import default_cache_dir
from pipecert.reference_impl.shards.index import DisturbedError, Layout, ShardIndex, not_seekable
from pipecert.reference_impl.shards.opening import is_url
from pipecert.reference_impl.shards.sizes import check_present
from pipecert.reference_impl.shards.sources import Sources, StrPath, expand_sources
from pipecert.reference_impl.shards.tars import ShardError

_RETRIES = 3
_T = TypeVar("_T")


class IndexedShards(Dataset[Any]):
    """The samples of local, uncompressed tar shards, with the sources laid end to end.

    A sample is as `ShardDataset` gives it, and `sizes` holds each source's number of samples, as
    `MixtureSampler` takes them. Each shard is indexed once, into `cache_dir`, and again when it
    has changed. Ranks that start together divide that work.
    """

    def __init__(
        self,
        sources: Sources,
        *,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        cache_dir: StrPath | None = None,
    ) -> None:
        by_source = expand_sources(sources)
        self._transform = transform
        self._folder = Path(cache_dir or default_cache_dir() / "shards").expanduser().absolute()
        self._shards = list(itertools.chain.from_iterable(by_source))
        if remote := next(filter(is_url, self._shards), None):
            raise not_seekable(remote, "remote", "Copy it to a local disk")
        check_present(self._shards)
        self._paths = [os.path.realpath(shard) for shard in self._shards]
        self._layouts = self._index_all()
        self._starts = [0, *itertools.accumulate(layout.samples for layout in self._layouts)]
        edges = [self._starts[end] for end in (0, *itertools.accumulate(map(len, by_source)))]
        self.sizes = [end - start for start, end in itertools.pairwise(edges)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} samples")
        index %= len(self)
        shard = bisect.bisect(self._starts, index) - 1
        sample = self._read(shard, index - self._starts[shard])
        return sample if self._transform is None else self._transform(sample)

    def _index_all(self) -> list[Layout]:
        """Each process takes the shards in an order of its own, and at first skips busy ones."""
        layouts: dict[str, Layout] = {}
        for wait in False, True:
            paths = list(set(self._paths) - layouts.keys())
            random.Random().shuffle(paths)
            for path in paths:
                with suppress(Timeout):
                    layouts[path] = self._with_index(path, partial(ShardIndex.layout, wait=wait))
        return [layouts[path] for path in self._paths]

    def _read(self, shard: int, number: int) -> dict[str, Any]:
        url, path, layout = self._shards[shard], self._paths[shard], self._layouts[shard]
        sample = self._with_index(path, lambda index: index.read(layout, number, url))
        if sample is None:
            raise ShardError(
                f"the shard {url} has changed since the dataset was built, so "
                "its samples have other numbers now. Build the dataset again."
            )
        return sample

    def _with_index(self, path: str, use: Callable[[ShardIndex], _T]) -> _T:
        try:
            for _ in range(_RETRIES):
                # The cache may be emptied, or the shard touched by a backup, at this very moment.
                with suppress(DisturbedError, FileNotFoundError, FileExistsError):
                    return use(ShardIndex(path, self._folder))
            return use(ShardIndex(path, self._folder))
        except (ShardError, Timeout):
            raise
        except OSError as error:
            if error.filename == path:
                raise ShardError(f"cannot read the shard {path}: {error.strerror}") from None
            raise ShardError(
                f"cannot use the index of the shard {path} in {self._folder}: {error.strerror}. "
                "Choose another folder with cache_dir or PIPECERT_CACHE."
            ) from error
