"""The words and tables that every form of the report shares."""

from __future__ import annotations

from collections import Counter

from pipecert.harness.baseline.records import Baseline
from pipecert.harness.contract.traits import Traits
from pipecert.harness.reports.model import OUTCOMES, Report

SUITE_COLUMNS = ("suite", "passed", "failed", "skipped", "known", "examples")

# Facts that say nothing of a run without a pipeline module.
_OF_HOOKS = ("suites left out", "traits", "seed", "data", "hooks not supplied")


def headline(report: Report) -> str:
    """What the verdict rests on, and its scope."""
    counts, total = report.counts, len(report.checks)
    parts = [f"{counts['passed']} of {total} checks passed"]
    words = {"failed": "failed", "skipped": "did not run", "xfailed": "failed as declared"}
    blocked = sum(c.outcome == "skipped" and bool(c.same_cause_as) for c in report.checks)
    counts["skipped"] -= blocked
    parts += [f"{counts[o]} {words[o]}" for o in OUTCOMES[1:] if counts[o]]
    parts += [f"{blocked} stopped at the same fault"] * bool(blocked)
    text = f"{', '.join(parts)}. Scope: {scope(report)}."
    if report.verdict == "partial" and report.exit_code:
        why = "the run is strict" if counts["passed"] else "no check passed"
        text += f" This fails, since {why}."
    return text


def left_unchecked(report: Report) -> str:
    """What the verdict says nothing about, in short. `gaps` has all of it, with reasons."""
    checks = report.not_applicable and f"{_some(list(report.not_applicable), 6)} (not applicable)"
    return "; ".join(filter(None, [_some(report.unchecked, 6, "; "), checks or ""]))


def advice(report: Report) -> tuple[str, str] | None:
    """When and how to record the baseline anew."""
    for check in report.checks:
        if check.accept_command:
            when = "If the change is intended" if check.failure else "To cover the new observations"
            return when, check.accept_command
    return None


def scope(report: Report) -> str:
    only = "only " if report.scope.left_out else ""
    profile = f"; profile {report.scope.profile}" if report.hooks else ""
    return f"{only}{', '.join(report.scope.suites)}{profile}"


def suite_rows(report: Report) -> list[tuple[str | int, ...]]:
    """One row of `SUITE_COLUMNS` per suite."""
    rows: list[tuple[str | int, ...]] = []
    for suite, checks in report.by_suite.items():
        counts = Counter(check.outcome for check in checks)
        rows.append((suite, *(counts[o] for o in OUTCOMES), sum(c.examples for c in checks)))
    return rows


def gaps(report: Report) -> list[str]:
    """Why checks did not run, may fail or do not apply, each reason once."""
    ids: dict[tuple[str, str], list[str]] = {}
    for check in report.checks:
        if check.outcome in ("skipped", "xfailed"):
            kind = "Skipped" if check.outcome == "skipped" else "Known failure"
            ids.setdefault((kind, check.reason), []).append(check.id)
    for check_id, reason in report.not_applicable.items():
        ids.setdefault(("Not applicable", reason), []).append(check_id)
    lines = [
        f"{kind} {_some(each, 3) if kind == 'Skipped' else ', '.join(each)}: {reason}"
        for (kind, reason), each in ids.items()
    ]
    return lines + [f"Left unchecked: {part}" for part in report.unchecked]


def _some(ids: list[str], most: int, separator: str = ", ") -> str:
    return separator.join(ids[:most]) + (f" and {len(ids) - most} more" if len(ids) > most else "")


def facts(report: Report) -> dict[str, str]:
    """What a reader needs to judge the verdict and to repeat the run."""
    usual = Baseline.of("", {}, Traits()).traits
    traits = [f"{name}={value!r}" for name, value in report.traits.items() if value != usual[name]]
    data = [f"{f.name} ({f.images} images, {f.annotations} annotations)" for f in report.data]
    data += ["your own, through own_loader"] * ("own_loader" in report.hooks)
    found = {
        "pipeline": report.pipeline,
        "scope": scope(report),
        "suites left out": ", ".join(report.scope.left_out) or "none",
        "left unchecked": ", ".join([*report.unchecked, *report.not_applicable]) or "nothing",
        "traits": ", ".join(traits) or "the defaults",
        "seed": str(report.seed),
        "examples run": str(report.examples),
        "false-alarm bound": f"{report.false_alarm_bound:g} for the whole run",
        "data": ", ".join(data) or "generated only",
        "hooks not supplied": ", ".join(report.hooks_not_supplied) or "none",
        "versions": ", ".join(f"{name} {version}" for name, version in report.versions.items()),
    }
    return {name: text for name, text in found.items() if report.hooks or name not in _OF_HOOKS}
