"""The manual's code runs, its links lead somewhere, and its generated page is current."""

import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from pipecert import reference_impl
from pipecert.harness.checks.declaring import Check, declared_in
from pipecert.harness.cli import main
from pipecert.harness.cli.checks import markdown_page
from pipecert.harness.contract.hooks import SUITES
from pipecert.harness.contract.traits import Traits
from pipecert.harness.engine.settings import KEYS

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGES[page], re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES if blocks(p, "python")), ids=lambda p: p.name
)
def test_its_code_runs(page, tmp_path):
    """A page's `python` blocks are one script. Fragments are marked `py`."""
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def anchors(page):
    titles = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_list_of_checks_is_current():
    assert PAGES[ROOT / "docs" / "checks.md"] == markdown_page(declared_in(SUITES, Check))


def test_the_command_gives_the_details_that_the_list_leaves_out(capsys):
    checks = {check.id: check for check in declared_in(["merge", "video"], Check)}
    assert main(["checks", "merge/keeps-class", "video"]) == 0
    shown = "".join(capsys.readouterr().out.split())
    for name, check in checks.items():
        asked = name == "merge/keeps-class" or check.suite == "video"
        assert ("".join(f"{name}{check.rule}{check.details}".split()) in shown) == asked

    assert main(["checks", "baseline/unchanged"]) == 4
    assert "pipecert accept" in capsys.readouterr().err
    assert main(["checks", "merge/keeps-clas"]) == 4
    assert "Did you mean 'merge/keeps-class'?" in capsys.readouterr().err


def test_every_trait_and_option_is_explained():
    for name in Traits.__dataclass_fields__:
        assert f"`{name}`" in PAGES[ROOT / "docs" / "pipelines.md"]
    for key in KEYS:
        assert f"`{key}`" in PAGES[ROOT / "docs" / "ci.md"]


def test_the_reference_page_lists_exactly_the_public_names():
    page = PAGES[ROOT / "docs" / "reference.md"]
    rows = re.findall(r"^\| \[`(\w+)`\]\S+ \| (`.*?`) \|", page, re.MULTILINE)
    listed = {module: set(re.findall(r"\w+", names)) for module, names in rows}
    modules = (module.name for module in pkgutil.iter_modules(reference_impl.__path__))
    public = {
        name: set(getattr(import_module(f"{reference_impl.__name__}.{name}"), "__all__", ()))
        for name in modules
    }
    assert listed == {module: names for module, names in public.items() if names}
