"""Random access to real tars, and the index behind it."""

import itertools
import multiprocessing
import operator
import os
import pickle
import shutil
import tarfile

import numpy as np
import pytest
from torch.utils.data import DataLoader

from pipecert.reference_impl.shards import IndexedShards, ShardDataset, ShardError, index
from tests.streams.files import write_shards
from tests.streams.tar_properties import tar_of


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPECERT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "shards"


@pytest.fixture
def scans(tmp_path, monkeypatch):
    """A function that lists the shards which any process has scanned so far."""
    log, records = tmp_path / "scans", index._records

    def logged(shard):
        with log.open("a") as file:
            file.write(f"{shard}\n")
        return records(shard)

    monkeypatch.setattr(index, "_records", logged)
    return lambda: sorted(log.read_text().splitlines())


def test_samples_equal_those_of_the_stream(tmp_path):
    sources = [write_shards(tmp_path, "a", [3, 0, 4]), write_shards(tmp_path, "b", [2])]
    dataset, streamed = IndexedShards(sources), list(ShardDataset(sources, is_train=False))
    assert (dataset.sizes, len(dataset)) == ([7, 2], 9)
    assert (
        list(dataset) == streamed == list(DataLoader(dataset, None, num_workers=2, collate_fn=dict))
    )
    assert dataset[-1] == dataset[np.int64(8)] == streamed[8]
    with pytest.raises(IndexError, match="-10 is out of range for 9"):
        dataset[-10]
    texts = IndexedShards(f"{tmp_path}/b-000.tar", transform=operator.itemgetter("txt"))
    assert list(texts) == [b"b-0-0", b"b-0-1"]


def test_a_worker_gets_no_copy_of_the_index(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar_of((f"{key}.txt", b"") for key in range(2000)))
    pickled = pickle.dumps(IndexedShards(tmp_path / "a.tar"))
    assert len(pickled) < 1000
    assert pickle.loads(pickled)[1999]["__key__"] == "1999"


def test_ranks_that_start_together_scan_each_shard_once(tmp_path, scans):
    shards = write_shards(tmp_path, "a", [5] * 6)
    context = multiprocessing.get_context("fork")
    barrier, lengths = context.Barrier(4), context.SimpleQueue()

    def start():
        barrier.wait()
        lengths.put(len(list(IndexedShards([shards]))))

    ranks = [context.Process(target=start) for _ in range(4)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    assert [rank.exitcode for rank in ranks] == [0] * 4
    assert [lengths.get() for _ in ranks] == [len(IndexedShards([shards]))] * 4 == [30] * 4
    assert scans() == list(map(str, shards))


def test_a_shard_rewritten_with_its_old_size_and_time_is_not_read_by_its_old_index(tmp_path):
    (path := tmp_path / "a.tar").write_bytes(tar_of([("a.txt", b"1"), ("a.cls", b"2")]))
    before, old = path.stat(), IndexedShards(path)
    path.write_bytes(tar_of([("b.txt", b"3"), ("c.txt", b"4")]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    with pytest.raises(ShardError, match=r"a\.tar has changed since the dataset was built"):
        old[0]
    assert [sample["txt"] for sample in IndexedShards(path)] == [b"3", b"4"]
    path.unlink()
    with pytest.raises(ShardError, match=r"cannot read the shard .*a\.tar"):
        old[0]


@pytest.mark.parametrize("mishap", ["touched", "deleted", "cut", "record", "table", "footer"])
def test_reading_goes_on_after_a_mishap_that_leaves_the_samples_alone(tmp_path, cache, mishap):
    [shard] = write_shards(tmp_path, "a", [4])
    running = IndexedShards(shard)
    expected, [stored] = list(running), cache.glob("*.index")
    content = bytearray(stored.read_bytes())
    if mishap in ("touched", "deleted"):
        shard.touch() if mishap == "touched" else stored.unlink()
    elif mishap == "cut":
        stored.write_bytes(content[:-9])
    else:
        content[{"record": 4, "table": -56, "footer": -5}[mishap]] ^= 1
        stored.write_bytes(content)
    fresh = IndexedShards(shard)
    assert list(running) == list(fresh) == expected
    shard.touch()
    assert list(running) == list(fresh) == expected


def test_what_cannot_be_indexed_is_named(tmp_path):
    [zipped], [plain] = write_shards(tmp_path, "a", [1], "tar.gz"), write_shards(tmp_path, "b", [2])
    (cut := tmp_path / "cut.tar").write_bytes(plain.read_bytes()[:3000])
    (zstd := tmp_path / "a.tar.zst").write_bytes(b"\x28\xb5\x2f\xfd" + bytes(600))
    os.link(cut, tmp_path / "twin.tar")
    with tarfile.open(links := tmp_path / "links.tar", "w") as tar:
        tar.add(cut, "a.bin")
        tar.add(tmp_path / "twin.tar", "b.bin")
    for source, says in [
        (zipped, r"a-000\.tar\.gz is compressed.*ShardDataset"),
        (f"pipe:cat {plain}", "is remote.*ShardDataset"),
        (tmp_path / "gone.tar", r"gone\.tar is not there"),
        (cut, r"cut\.tar"),
        (zstd, r"a\.tar\.zst: it is compressed with zstd"),
        (links, "--hard-dereference"),
        (f"{tmp_path}/*.tar", "not expanded"),
        (tmp_path, "not expanded"),
    ]:
        with pytest.raises(ShardError, match=says):
            IndexedShards(source)
    with pytest.raises(ShardError, match="another folder with cache_dir"):
        IndexedShards(plain, cache_dir=plain / "below a file")


@pytest.mark.parametrize("mishap", ["touched", "emptied"])
def test_a_mishap_in_the_midst_of_indexing_costs_only_a_retry(tmp_path, cache, monkeypatch, mishap):
    [shard] = write_shards(tmp_path, "a", [4])
    records, disturbed = index._records, itertools.cycle([True, False])

    def disturbing(path):
        if next(disturbed):
            os.utime(shard, (1, 1)) if mishap == "touched" else shutil.rmtree(cache)
        return records(path)

    monkeypatch.setattr(index, "_records", disturbing)
    dataset = IndexedShards(shard)
    shutil.rmtree(cache)
    assert list(dataset) == list(ShardDataset(shard, is_train=False))


def test_no_order_comes_from_a_set(tmp_path):
    shards = write_shards(tmp_path, "a", [1] * 12)
    assert list(IndexedShards([set(shards)])) == list(IndexedShards([shards]))
    assert list(IndexedShards(set(shards))) == list(IndexedShards(shards))
