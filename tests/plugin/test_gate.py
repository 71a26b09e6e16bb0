"""Baselines, known failures and saved cases, as a team meets them."""

import json
import shutil

import pytest

CASE = ".pipecert/weights-dataset-weights.json"


def test_a_teams_whole_story(team):
    def certify():
        return team.pytest("--pipecert", "--pipecert-suites=filter", "--pipecert-json=report.json")

    assert team.pipecert("init", "--hooks=filter").code == 0
    run = certify()
    assert (run.code, run.verdict) == (1, "partial")
    assert "write_filtered_json is not filled in yet" in run.text
    assert team.pipecert("accept").code == 1

    team.write("data_pipeline.py", team.FILTER)
    assert team.pipecert("accept").code == 0
    baseline = (team.root / "pipecert-baseline.json").read_text()

    team.write("data_pipeline.py", team.FILTER.replace("sorted(keep)", "sorted(set(keep))"))
    run = certify()
    assert (run.code, run.verdict) == (0, "certified")
    assert "baseline/unchanged" in run.ids("passed")

    team.write("data_pipeline.py", team.FILTER.replace("sorted(keep)", "list(keep)"))
    run = certify()
    assert (run.code, run.ids("failed")) == (1, ["baseline/unchanged"])
    assert "dog was class 1 and is now class 0" in run.text

    team.write("data_pipeline.py", team.FILTER.replace('label[a["category_id"]]', "0"))
    assert "filter/keeps-class" in certify().ids("failed")
    replay = team.pipecert("replay", ".pipecert/filter-keeps-class.json")
    assert replay.code == 1
    assert "but came back as" in replay.text

    team.write("data_pipeline.py", team.FILTER)
    assert team.pipecert("replay", ".pipecert/filter-keeps-class.json").code == 0
    run = certify()
    assert (run.code, run.verdict) == (0, "certified")
    assert "Nothing moved." in team.pipecert("accept").text
    assert (team.root / "pipecert-baseline.json").read_text() == baseline


def test_a_report_is_a_baseline_and_one_command_accepts_a_change(team):
    team.write("pipe.py", team.RIGHT + team.FILTER)
    team.certify("--pipecert-suites=weights,filter")
    shutil.move(team.root / "report.json", team.root / "old.json")
    team.write("pipe.py", team.RIGHT)
    compared = ("--pipecert-baseline=old.json", "-n", "2")
    run = team.certify(*compared)
    assert (run.code, run.ids("failed")) == (1, ["baseline/unchanged"])
    assert "write_filtered_json is no longer supplied" in run.text
    assert "run: pipecert accept pipe --baseline=old.json" in run.text
    assert team.pipecert("accept", "pipe", "--baseline=old.json").code == 0
    assert team.certify(*compared).verdict == "certified"


def test_a_baseline_of_data_that_the_run_lacks_is_a_gap(team):
    image = {"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}
    box = {"id": 0, "image_id": 1, "category_id": 4, "bbox": [1, 1, 0, 5]}
    coco = {"images": [image], "annotations": [box], "categories": [{"id": 4, "name": "ray"}]}
    team.write("sets/fish.json", json.dumps(coco))
    team.pipecert("accept", "pipe", "--data=sets/fish.json")
    compared = "--pipecert-baseline=pipecert-baseline.json"
    run = team.certify(compared, "--pipecert-data=sets/fish.json")
    assert (run.code, run.verdict) == (0, "certified")
    assert "Warning: fish.json (the data): " in run.text
    run = team.certify(compared, CI="1")
    assert (run.code, run.ids("skipped")) == (1, ["baseline/unchanged"])


def test_accept_replaces_no_other_file(team):
    for text in ('{"images": []}', '{"schema": 2, "pipeline": "pipe"}'):
        path = team.write("other.json", text)
        assert team.pipecert("accept", "pipe", "--baseline=other.json").code == 4
        assert path.read_text() == text


def test_a_known_failure_is_partial_until_it_passes(team):
    team.write("pipe.py", team.WRONG)
    team.write(
        "pyproject.toml",
        """
        [tool.pipecert.known_failures]
        "weights/dataset-weights" = "weights come next week"
        "weights/independent-calls" = "the same fault"
        """,
    )
    run = team.certify(CI="1")
    assert (run.code, run.verdict, len(run.ids("xfailed"))) == (0, "partial", 2)
    assert "Known failure weights/dataset-weights: weights come next week" in run.text
    team.write("pipe.py", team.RIGHT)
    run = team.certify()
    assert (run.code, run.verdict) == (1, "failed")
    assert "but now passes" in run.text


def test_the_config_follows_its_pipeline_however_it_is_named(team):
    config = '[tool.pipecert]\npipeline = "pipe"\nprofile = "quick"\n'
    team.write("pyproject.toml", config)
    assert team.pipecert("accept").code == 0
    assert "baseline/unchanged" in team.certify(pipeline="pipe.py").ids("passed")
    team.write("below/note.txt", "")
    run = type(team)(team.root / "below").pytest("--pipecert", "--pipecert-suites=weights,video")
    assert run.code == 0
    assert "the suite video was asked for" in run.text

    team.write("pyproject.toml", config + 'known_failures = {"weights/dataset-weights" = "soon"}')
    team.write("other.py", team.RIGHT)
    assert team.certify(pipeline="other").verdict == "certified"


def test_a_known_crash_does_not_block_the_baseline(team):
    team.write(
        "pipe.py", f"{team.RIGHT}\n\ndef select_frames(timestamps, strategy, k):\n    1 / 0\n"
    )
    assert team.pipecert("accept", "pipe").code == 1
    team.write("pyproject.toml", '[tool.pipecert.known_failures]\n"video/chooses-frames" = "soon"')
    run = team.pipecert("accept", "pipe")
    assert run.code == 0
    assert "Not recorded: select_frames raised ZeroDivisionError" in run.text


@pytest.fixture
def saved(team):
    """The saved case of a real failure."""
    team.write("pipe.py", team.WRONG)
    team.certify("-k", "dataset-weights")
    return json.loads((team.root / CASE).read_text())


def test_a_committed_case_runs_first_and_is_never_overwritten(team, saved):
    saved["case"]["threshold"] = 0.4321
    team.write(CASE, json.dumps(saved))
    rare = team.RIGHT.replace("    pairs =", "    assert threshold != 0.4321\n    pairs =")
    team.write("pipe.py", rare)
    run = team.certify()
    assert run.ids("failed") == ["weights/dataset-weights"]
    assert [c["examples"] for c in run.report["checks"] if c["outcome"] == "failed"] == [1]
    team.write("pipe.py", team.RIGHT.replace("* weight for", "* (weight or 1) for"))
    team.certify()
    assert json.loads((team.root / CASE).read_text()) == saved
    assert len(list(team.root.glob(".pipecert/weights-dataset-weights*.json"))) == 2


def test_a_damaged_or_newer_case_is_a_clear_error(team, saved):
    datasets = [{**coco, "images": [], "annotations": []} for coco in saved["case"]["datasets"]]
    damages = {
        "is not JSON": json.dumps(saved)[:-9],
        "newer format 2": json.dumps({**saved, "version": 2}),
        "unknown check": json.dumps({**saved, "check": "weights/os.system"}),
        "missing required field": json.dumps({**saved, "case": {}}),
        "has no image": json.dumps({**saved, "case": {**saved["case"], "datasets": datasets}}),
        "its 'format'": "[]",
    }
    for says, text in damages.items():
        team.write(CASE, text)
        run = team.pipecert("replay", CASE)
        assert run.code == 4
        assert says in run.text
    assert team.certify().code == 4


def test_a_case_cannot_name_code_to_run(team, saved):
    for path in ("../outside.py", "script.py"):
        team.write(path, "open('ran', 'w')" + "  # repeat_factors" * path.startswith(".."))
        team.write(CASE, json.dumps({**saved, "pipeline": path}))
        assert team.pipecert("replay", CASE).code == 4
    assert not (team.root / "ran").exists()
    assert team.pipecert("replay", CASE, "--pipeline=pipe").code == 1
