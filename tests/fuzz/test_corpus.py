"""However a run ends, the next one continues from it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

# The search meets the fault, and its examination then waits for as long as `hold` exists.
HELD_FAULT = """
if 7001 in ids:
    if os.listdir(".pipecert/corpus/pipe/suspects") and os.path.exists("hold"):
        open("held", "w").close()
        while os.path.exists("hold"):
            time.sleep(0.01)
    return []
"""


def contents(folder):
    found = set()
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # libFuzzer deletes an input when it finds a smaller one.
            found.add(path.read_bytes())
    return found


def stopped_with_a_suspect(team, number):
    team.weights(HELD_FAULT)
    team.write("hold", "")
    process = team.start("fuzz", "pipe", "--jobs=1", "--for=5m")
    try:
        team.wait_until(lambda: (team.root / "held").exists() or process.poll() is not None)
        assert not team.saved
    finally:
        os.killpg(process.pid, number)
    (team.root / "hold").unlink()
    return team.finish(process)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_stop_saves_the_failure_in_hand(team, number):
    stopped = stopped_with_a_suspect(team, number)
    assert stopped.code == 1 and "interrupted, 1 failure found" in stopped.text
    assert "Traceback" not in stopped.text and "7001" in repr(team.cases)


def test_a_stop_that_arrives_during_a_fork_is_not_lost(team):
    team.weights()
    team.write(
        "unlucky.py",
        """
        import os, signal, sys
        from pipecert.harness.cli import main

        stops = [signal.SIGTERM]
        os.register_at_fork(
            after_in_parent=lambda: stops and signal.raise_signal(stops.pop()),
            after_in_child=stops.clear,
        )
        sys.exit(main())
        """,
    )
    stopped = team.fuzz("--for=20s", entry=["unlucky.py"])
    assert stopped.code == 130 and "Traceback" not in stopped.text


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_stop_for_the_group_spares_a_subprocess_that_is_just_leaving_it(name):
    script = f"""
import os, signal
from pipecert.harness.processes.child import Child

stops = [signal.{name}]
os.register_at_fork(
    after_in_child=lambda: stops and os.kill(os.getpid(), stops.pop()), after_in_parent=stops.clear
)
with Child(lambda *_: signal.pthread_sigmask(signal.SIG_BLOCK, ()), 30) as child:
    print("blocked:", child.call(len))
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("blocked: 0\n", "")


def test_after_a_kill_the_next_run_examines_what_was_left(team):
    assert stopped_with_a_suspect(team, signal.SIGKILL).code == -signal.SIGKILL
    for path in (team.corpus / "inputs").iterdir():
        path.unlink()
    assert team.fuzz("--runs=1").code == 1 and "7001" in repr(team.cases)


def test_a_suspect_whose_fault_has_been_fixed_is_no_gap(team):
    stopped_with_a_suspect(team, signal.SIGKILL)
    (team.corpus / "suspects" / ".cut-short.json.0123456789ab.tmp").write_text("{")
    team.weights()
    done = team.fuzz("--runs=50", "--strict")
    assert done.code == 0 and "Warning" not in done.text
    assert not list((team.corpus / "suspects").iterdir())


def test_a_later_run_continues_from_an_interrupted_one(team):
    team.weights("if 7001 in ids:\n    open('reached', 'w').close()")
    process = team.start("fuzz", "pipe", "--jobs=1", "--for=5m")
    inputs = team.corpus / "inputs"
    try:
        team.wait_until(lambda: (team.root / "reached").exists() or process.poll() is not None)
        team.wait_until(lambda: any(b"[7001," in data for data in contents(inputs)))
        rival = team.start("fuzz", "pipe")
        assert "another run is using the corpus" in rival.communicate()[0] and rival.returncode == 4
    finally:
        os.killpg(process.pid, signal.SIGINT)
    stopped = team.finish(process)
    assert stopped.code == 130 and "interrupted, no failure found" in stopped.text

    (team.root / "reached").unlink()
    size = len(contents(inputs))
    (inputs / "cut-short").write_text('{"suite": "wei')
    (team.corpus / "suspects" / "cut-short.json").write_text("{")
    later = team.fuzz(f"--runs={size}")
    assert later.code == 0 and "Continuing from" in later.text
    assert (team.root / "reached").exists()


def test_a_corpus_of_the_first_release_continues(team):
    team.weights("if 7001 in ids:\n    return []")
    dataset = '{"labels":[[%d,"cat",true,null,"thing"]],"images":[1],"marks":[[1,0,0,0]]}'
    recipe = '{"suite":"weights","calls":[{"datasets":[' + dataset + '],"keep":["cat"]}]}'
    symptom = '["weights","factors","an image gets the wrong factor"]'
    for name, text in {
        "corpus.json": '{"format": "pipecert-corpus", "version": 1, "runs": 1}',
        "inputs/0a": recipe % 1,
        "suspects/1.json": f'{{"symptom":{symptom},"recipe":{recipe % 7001},"lines":[]}}',
    }.items():
        (team.corpus / name).parent.mkdir(parents=True, exist_ok=True)
        (team.corpus / name).write_text(text)
    done = team.fuzz("--runs=1")
    assert "Continuing from 1 input" in done.text and "1 configurations" in done.text
    assert done.code == 1 and "7001" in repr(team.cases)


def test_a_kill_during_the_first_write_leaves_a_folder_that_can_be_used(team):
    team.weights()
    team.corpus.mkdir(parents=True)
    for name in ("lock", ".corpus.json.0123456789ab.tmp"):
        (team.corpus / name).touch()
    assert team.fuzz("--runs=1").code == 0 and not list(team.corpus.glob(".*.tmp"))


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("corpus.json", '{"format": "pipecert-cor', "is damaged: it is not JSON"),
        ("corpus.json", '{"format": "pipecert-corpus", "version": 2}', "newer format 2"),
        ("notes.txt", "mine", "is no corpus"),
    ],
)
def test_a_folder_that_cannot_be_the_corpus_is_left_as_it_is(team, name, content, says):
    team.weights()
    team.corpus.mkdir(parents=True)
    (team.corpus / name).write_text(content)
    done = team.fuzz("--runs=9")
    assert done.code == 4 and says in done.text and "--corpus" in done.text
    assert contents(team.corpus) == {content.encode()}
