"""`pipecert checks`: every check with its rule, or some with their details."""

from __future__ import annotations

import argparse
import json
import textwrap
from itertools import groupby

from pipecert.harness.baseline import comparison
from pipecert.harness.checks.declaring import Check, declared_in
from pipecert.harness.contract.errors import UsageError
from pipecert.harness.contract.hooks import HOOKS, SUITES
from pipecert.reference_impl.suggestions import unknown_name


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a suite or a check's id, to show with its details; by default, list all",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--markdown", action="store_true", help="print the manual's page")


def run(args: argparse.Namespace) -> int:
    checks = list({c.id: c for name in args.names or SUITES for c in _named(name)}.values())
    if args.json:
        fields = ("id", "suite", "rule", "details", "hooks", "libraries", "profile", "statistical")
        print(json.dumps([{name: getattr(c, name) for name in fields} for c in checks], indent=2))
    elif args.markdown:
        print(markdown_page(checks), end="")
    else:
        width = max(len(check.id) for check in checks)
        for check in checks:
            print(f"{check.id:<{width}}  {check.rule}{_profile_note(check)}")
            if args.names:
                print(textwrap.indent(textwrap.fill(check.details, 96), "    "))
    return 0


def _named(name: str) -> list[Check]:
    """A suite's checks, or the one with this id."""
    suite, _, member = name.partition("/")
    if suite == comparison.SUITE:
        raise UsageError(
            f"{comparison.CHECK_ID} is in no suite. It checks that {comparison.RULE}, "
            "which `pipecert accept` writes: see docs/baseline.md."
        )
    if suite not in SUITES:
        raise UsageError(unknown_name("suite", suite, SUITES))
    checks = {check.id: check for check in declared_in([suite], Check)}
    if member and name not in checks:
        raise UsageError(unknown_name("check", name, checks))
    return [checks[name]] if member else list(checks.values())


def _profile_note(check: Check) -> str:
    return "" if check.profile == "quick" else f" (from profile {check.profile})"


def markdown_page(checks: list[Check]) -> str:
    lines = [
        "# Hooks and checks",
        "",
        "Each suite lists its [hooks](pipelines.md), with what they return, and then its checks.",
        "Naming an argument in [brackets] switches on the checks for that feature.",
        "",
        "For what exactly a check demands and allows, give its id or suite to `pipecert checks`,",
        "as in `pipecert checks merge/keeps-class sampler`. With `--markdown` it writes this page.",
    ]
    for suite, members in groupby(checks, lambda check: check.suite):
        lines += ["", f"## {suite}", ""]
        for hook in HOOKS.values():
            if hook.suite == suite:
                arguments = ", ".join(hook.signature.replace("!", "").split()).replace("|", " or ")
                lines += [f"`{hook.name}({arguments})`: {hook.returns}", ""]
        lines += [f"- `{check.id}`: {check.rule}{_profile_note(check)}" for check in members]
    return "\n".join(lines) + "\n"
