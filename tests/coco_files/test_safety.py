"""Many processes, changing sources, kills and full disks."""

import os
import signal
import subprocess
import sys
import time

import pytest

from pipecert.reference_impl import write_filtered_json
from pipecert.reference_impl.atomic import atomic_write
from pipecert.reference_impl.coco import CocoError, cache, cached_filter, cached_merge, filter_file
from tests.coco_files.samples import pets, read, repeated, write

# Runs `on_batch` in the middle of a real write into the cache.
WRITER = """
import os, resource, signal, sys, time
from pipecert.reference_impl.coco import cached_filter, rewriting

def encode(batch, real=rewriting.encode):
    if getattr(batch[0], "area") == 22:
        {on_batch}
    return real(batch)

rewriting.encode = encode
print("ready", flush=True)
sys.stdin.read()
path = cached_filter(sys.argv[1], ["cat"], cache_dir=sys.argv[2])
print(path, len(path.read_bytes()))
"""
# A limit on the size of files fails a write just as a full disk does.
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "source.json", repeated(pets(), 2000))


def start(source, on_batch):
    command = [sys.executable, "-c", WRITER.format(on_batch=on_batch), source, source.parent / "c"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes)


def test_eight_processes_get_one_whole_file_that_one_of_them_wrote(source):
    processes = [
        start(source, "print('work', file=sys.stderr); time.sleep(0.01)") for _ in range(8)
    ]
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        process.stdin.close()
    answers = [(process.stdout.read(), process.stderr.read()) for process in processes]
    assert [process.wait() for process in processes] == [0] * 8
    path = cached_filter(source, ["cat"], cache_dir=source.parent / "c")
    assert {answer for answer, _ in answers} == {f"{path} {path.stat().st_size}\n"}
    assert sum("work" in log for _, log in answers) == 1
    assert len(read(path)["annotations"]) == 4000


@pytest.mark.parametrize(
    ("accident", "status", "leftovers"),
    [("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, 1), (FULL_DISK, 1, 0)],
)
def test_a_retry_works_after_an_accident(source, accident, status, leftovers):
    process, folder = start(source, accident), source.parent / "c"
    process.communicate()
    assert process.returncode == status
    assert (len(list(folder.glob("*.json"))), len(list(folder.glob(".*.tmp")))) == (0, leftovers)
    assert len(read(cached_filter(source, ["cat"], cache_dir=folder))["annotations"]) == 4000
    assert not list(folder.glob(".*.tmp"))


def test_a_full_disk_is_one_message_and_spares_the_earlier_output(source):
    output = source.with_name("out.json")
    output.write_text("earlier")
    code = f"import resource, sys, pipecert.harness.cli as c; {FULL_DISK}; sys.exit(c.main())"
    words = ["filter", source, "--keep", "cat", "-o", output]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 4
    assert done.stderr == f"pipecert: {output}: cannot be written: File too large\n"
    assert output.read_text() == "earlier"
    assert {path.name for path in source.parent.iterdir()} == {"source.json", "out.json"}


@pytest.mark.parametrize("times", [1, 2000])
def test_a_change_that_keeps_the_size_and_the_date_is_noticed(tmp_path, monkeypatch, times):
    monkeypatch.setattr(cache, "_HASHED_BYTES", 1 << 20)
    monkeypatch.setattr(cache, "_SAMPLE_BYTES", 0)  # So that the status alone must tell.
    source = write(tmp_path / "source.json", repeated(pets(), times))
    before, status = write_filtered_json(source, ["cat"], tmp_path), source.stat()
    source.write_text(source.read_text().replace('"cat"', '"cow"'))
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert read(write_filtered_json(source, ["cat"], tmp_path))["annotations"] == []
    assert len(read(before)["annotations"]) == 2 * times


def test_a_source_that_changes_meanwhile_gives_no_output(source):
    output = source.with_name("out.json")
    with pytest.raises(CocoError, match="changed while it was being read"):
        filter_file(source, output, ["cat"], progress=lambda *_: os.utime(source, (1, 1)))
    assert not output.exists()


@pytest.mark.filterwarnings("ignore::pipecert.reference_impl.coco.CocoWarning")
def test_every_option_is_part_of_the_name(tmp_path):
    source = write(tmp_path / "source.json", pets())
    options = [
        {},
        {"merge_key": "id"},
        {"whitelists": [["cat"]]},
        {"whitelists": [[]]},
        {"category_maps": [{"cat": "dog"}]},
        {"keep": ["cat", "dog"]},
        {"keep": ["dog", "cat"]},
        {"image_roots": ["a"]},
        {"drop_dangling": True},
        {"drop_empty_images": True},
    ]
    paths = [cached_merge([source], cache_dir=tmp_path, **option) for option in options * 2]
    assert len(set(paths)) == len(options)


def test_a_spoilt_result_is_written_again(tmp_path):
    source = write(tmp_path / "source.json", pets())
    path = write_filtered_json(source, ["cat"], tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole[:50])
    assert write_filtered_json(source, ["cat"], tmp_path).read_bytes() == whole


def test_only_our_own_unused_files_expire(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPECERT_CACHE", str(tmp_path))
    source = write(tmp_path / "source.json", pets())
    unused, used = cached_filter(source, ["cat"]), cached_filter(source, ["dog"])
    long_ago = time.time() - cache.LIFETIME_SECONDS - 60
    for path in tmp_path.iterdir():
        os.utime(path, (long_ago, long_ago))
    cached_filter(source, ["dog"])
    cached_filter(source, ["car"])
    assert (unused.exists(), used.exists(), source.exists()) == (False, True, True)


@pytest.mark.parametrize("name", ["source.json", "soft", "hard", "new/../source.json"])
def test_a_source_is_never_overwritten(tmp_path, name):
    source = write(tmp_path / "source.json", pets())
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    with pytest.raises(CocoError, match="never overwritten"):
        filter_file(source, tmp_path / name, ["cat"])
    assert read(source) == pets()


def test_an_atomic_write_has_normal_permissions_and_follows_a_link(tmp_path):
    plain, target, link = tmp_path / "plain", tmp_path / "new" / "target", tmp_path / "link"
    plain.touch()
    link.symlink_to(target)
    for mode in (plain.stat().st_mode, 0o100600):
        with atomic_write(link) as file:
            file.write(b"new")
        assert (target.read_bytes(), target.stat().st_mode) == (b"new", mode)
        target.chmod(0o600)
    assert link.is_symlink()


def test_the_commands_load_no_heavy_library(source):
    code = (
        "import sys, pipecert.harness.cli as c, pipecert.reference_impl.registration; c.main();"
        "sys.exit(len({'torch', 'detectron2', 'numpy', 'pytest'} & set(sys.modules)))"
    )
    words = ["filter", source, "--keep", "cat", "-o", source.with_name("out.json")]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert (done.returncode, "4,000 of 8,000 annotations" in done.stdout) == (0, True)
