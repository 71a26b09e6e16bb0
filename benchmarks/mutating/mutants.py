"""mutmut's mutants of the reference, applied to a copy of it under another name."""

import ast
import compileall
import contextlib
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from py_compile import PycInvalidationMode
from typing import Any

ROOT = Path(__file__).parents[2]
PACKAGE = "mutated_reference"

_TOOL = ("mutmut==3.10.0", "libcst==1.10.0")
_TOOL_FOLDER = ROOT / ".environment" / "-".join(_TOOL).replace("==", "-")

# What each suite answers for: whole files, or one hook of a file.
AREAS = {
    "merge": ("labels.py", "merging.py", "hooks/categories.py:merge_datasets"),
    "filter": (
        *(f"coco/{name}.py" for name in ("files", "cache", "rewriting", "dataset")),
        "hooks/categories.py:write_filtered_json",
    ),
    "weights": ("weights.py", "hooks/categories.py:repeat_factors"),
    "sampler": ("samplers/*.py", "hooks/sampling.py"),
    "upsampling": (
        *("upsampling.py", "shards/dataset.py", "shards/sources.py", "streaming.py"),
        "hooks/streams.py:make_shard_loader",
    ),
}


@dataclass(frozen=True)
class Mutant:
    """`lines` are those of the changed statement, or None if it runs on import."""

    id: str
    area: str
    file: str
    lines: range | None
    source: Callable[[], str]


def copy_reference(folder: Path) -> Path:
    """Make the copy importable. The harness keeps the true reference, as it does beside a team."""
    copy = folder / PACKAGE
    shutil.copytree(ROOT / "reference_impl", copy, ignore=shutil.ignore_patterns("__pycache__"))
    for path in copy.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace("pipecert.reference_impl", PACKAGE), encoding="utf-8")
    compileall.compile_dir(copy, quiet=1, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)
    os.environ["PIPECERT_CACHE"] = str(folder / "cache")  # For mutants that ignore `workdir`.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    return copy


@contextlib.contextmanager
def applied(mutant: Mutant, copy: Path) -> Iterator[None]:
    path = copy / mutant.file
    bytecode = Path(importlib.util.cache_from_source(str(path)))
    original, compiled = path.read_bytes(), bytecode.read_bytes()
    bytecode.unlink()
    path.write_text(mutant.source(), encoding="utf-8")
    try:
        yield
    finally:
        path.write_bytes(original)
        bytecode.write_bytes(compiled)


def generate(area: str, copy: Path) -> list[Mutant]:
    """All mutants of an area. An id is a hash of the change, so an edit elsewhere keeps it."""
    mutants = []
    for entry in AREAS[area]:
        pattern, _, hook = entry.partition(":")
        for path in sorted(copy.glob(pattern)):
            found = _mutants_of(area, path.relative_to(copy).as_posix(), path.read_text("utf-8"))
            mutants += [mutant for mutant in found if not hook or f" {hook} " in mutant.id]
    return mutants


def _mutants_of(area: str, file: str, text: str) -> Iterator[Mutant]:
    module, mutations = _mutations(file, text)
    tree, lines = ast.parse(text), text.splitlines()
    seen: Counter[tuple[str, ...]] = Counter()
    for mutation in mutations:
        line = mutation.source_span.start_line
        function, statement = _place(tree, line)
        before, after = map(module.code_for_node, (mutation.original_node, mutation.mutated_node))
        change = (function, *("".join(code.split()) for code in (lines[line - 1], before, after)))
        seen[change] += 1
        id_ = f"{file} {function} {_digest(repr((change, seen[change])))[:6]}"
        yield Mutant(id_, area, file, statement, partial(_source, module, mutation))


def _mutations(file: str, text: str) -> tuple[Any, list[Any]]:
    if str(_TOOL_FOLDER) not in sys.path:
        if not _TOOL_FOLDER.exists():
            install = ["install", "--quiet", "--no-deps", f"--target={_TOOL_FOLDER}", *_TOOL]
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        sys.path.append(str(_TOOL_FOLDER))
    from mutmut.mutation.file_mutation import create_mutations

    with contextlib.chdir(ROOT):  # mutmut insists on finding a `src` folder.
        module, mutations, *_ = create_mutations(file, text)
    return module, mutations


def _source(module: Any, mutation: Any) -> str:
    return str(module.deep_replace(mutation.original_node, mutation.mutated_node).code)


def _place(tree: ast.Module, line: int) -> tuple[str, range | None]:
    """The function that holds `line`, and the lines of which one must run for it to matter."""
    around = [n for n in ast.walk(tree) if isinstance(n, ast.stmt) and line in _span(n)]
    names = [node.name for node in around if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    name, innermost = ".".join(names) or "module", around[-1]
    if not any(isinstance(node, ast.FunctionDef) for node in around):
        return name, None
    return name, _span(innermost)


def _span(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
