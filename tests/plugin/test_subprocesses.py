"""The supervised child, and hooks that work in a fork but not in a new interpreter."""

import subprocess
import time

import psutil
import pytest

from pipecert.harness.checks.violations import HookError
from pipecert.harness.engine.certifier import Certifier
from pipecert.harness.engine.options import Options
from pipecert.harness.processes.child import Child, ChildLost
from pipecert.harness.reports.failure_text import failure_text


def start_a_session_of_its_own(_state):
    return subprocess.Popen(["sleep", "600"], start_new_session=True).pid


def spin(heartbeat):
    heartbeat.enter("make_sampler")
    sum(range(10**13))


def wait_for_the_end_of(process):
    """A killed process takes a moment to go. The limit is never reached unless it stays."""
    give_up_at = time.monotonic() + 60
    while not has_ended(process):
        assert time.monotonic() < give_up_at
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_hung_child_goes_with_its_descendants_and_is_replaced():
    with Child(lambda heartbeat, folder: heartbeat, 0.05) as child:
        descendant = psutil.Process(child.call(start_a_session_of_its_own))
        with pytest.raises(ChildLost, match="make_sampler") as lost:
            child.call(spin)
        assert lost.value.message() == "make_sampler hung, and was stopped after 0.05 s"
        wait_for_the_end_of(descendant)
        assert not child.folder.exists()
        assert child.call(bool)


@pytest.mark.parametrize(
    ("on_import", "on_call", "says"),
    [
        ("pass", "raise OSError('no fork')", "in a new interpreter, write_filtered_json raised"),
        ("pass", "os._exit(3)", "exited with status 3 while write_filtered_json was running"),
        ("raise OSError('no fork')", "pass", "raised OSError: no fork"),
    ],
)
def test_a_hook_that_needs_a_fork_fails(team, on_import, on_call, says):
    is_new = "'pytest' not in sys.modules"
    wrapped = f"""
import os, sys
_filter = write_filtered_json
if {is_new}: {on_import}

def write_filtered_json(source, keep):
    if {is_new}: {on_call}
    return _filter(source, keep)
"""
    with Certifier(Options(str(team.write("forked.py", team.FILTER + wrapped)))) as certifier:
        [check] = [each for each in certifier.checks if each.id == "filter/same-on-every-rank"]
        result = certifier.run(check)
    assert result.outcome == "failed"
    assert says in failure_text(result)


def test_every_call_in_a_new_interpreter_is_its_first_and_all_share_one_import(team):
    log = team.root / "log"
    wrapped = f"""
import sys
_filter, _calls = write_filtered_json, []

def _note(text):
    if "pytest" not in sys.modules:
        with open({str(log)!r}, "a") as file:
            print(text, file=file)

_note("import")

def write_filtered_json(source, keep):
    _note(f"call-after-{{len(_calls)}}")
    _calls.append(source)
    return _filter(source, keep)
"""
    with Certifier(Options(str(team.write("noting.py", team.FILTER + wrapped)))) as certifier:
        [check] = [each for each in certifier.checks if each.id == "filter/same-on-every-rank"]
        assert [certifier.run(check).outcome for _ in range(2)] == ["passed"] * 2
    noted = log.read_text().split()
    assert (noted.count("import"), noted.count("call-after-0")) == (1, 2)


def test_the_folders_of_past_examples_are_deleted_while_the_worker_lives(team):
    with Certifier(Options(str(team.write("filtering.py", team.FILTER)))) as certifier:
        assert certifier.run(certifier.checks[0]).examples > 20
        certifier.call(bool)
        assert not list(certifier.folder.glob("*/**/tmp*.json"))


@pytest.mark.parametrize(("code", "refuses"), [(2, True), ("bad", True), (0, False), (None, False)])
def test_an_exit_with_an_error_is_a_refusal_and_nothing_more(code, refuses):
    error = HookError("check_upsampling", SystemExit(code))
    assert (error.is_refusal, error.is_rejection) == (refuses, False)
