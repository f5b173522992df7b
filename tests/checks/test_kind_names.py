"""No code outside a kind's folder and form tells kinds apart by name, by spec class or by entry."""

import ast
import re
from pathlib import Path

import pytest

from etlcore.definitions.sources import Source
from etlcore.definitions.targets import Destination

ROOT = Path(__file__).resolve().parents[2]
KINDS = [*Source.kinds().values(), *Destination.kinds().values()]
NAMES = {kind.name for kind in KINDS}
SPECS = {kind.spec.__name__ for kind in KINDS}
FOLDERS = {kind.spec.__module__.rpartition(".")[0] for kind in KINDS}
# Asking for one of these with a fallback tells kinds apart as well.
SETTINGS = {name for kind in KINDS for name in kind.spec.model_fields} - {"type", "record_mode"}

OWN = (
    *(f"{folder.replace('.', '/')}/" for folder in FOLDERS),
    "etlcore/sources/kinds.py",
    "etlcore/destinations/kinds.py",
    *(f"etlapp/workbench/forms/{end}/{name}.py" for end in ("sources", "destinations") for name in NAMES),
)
# These pair each entry with its form.
LISTS = ("etlapp/workbench/forms/sources/source.py", "etlapp/workbench/forms/destinations/destination.py")
# The same words also name the languages of routines, and what tells a record's versions apart.
OTHER_MEANINGS = re.compile("language|data-editor|^by ==")

_NAME = rf"""["']({"|".join(NAMES)})["']"""
_IN_PAGES = re.compile(
    rf"""(?<!input)\.(type|kind\.name)\b[\w.?]*\)? *(===?|!==?|in) *{_NAME}"""
    rf"""|data-shown-by="type" data-shown-for="[^"]*\b({"|".join(NAMES)})\b"""
)


def _has_name(node):
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(_has_name, node.elts))
    return isinstance(node, ast.Constant) and node.value in NAMES


def _has_spec(node):
    return any(getattr(each, "id", getattr(each, "attr", None)) in SPECS for each in ast.walk(node))


def _tells_apart(node, may_list):
    match node:
        case ast.Compare(left=ast.Constant(), ops=[ast.In() | ast.NotIn()]):
            return False  # It looks for a key, such as that of an uploaded "file".
        case ast.Compare(left=left, comparators=others):
            is_test = any(_has_name(each) or _has_spec(each) for each in (left, *others))
            return is_test and not OTHER_MEANINGS.search(ast.unparse(node))
        case ast.MatchValue(value=value):
            return _has_name(value)
        case ast.MatchClass(cls=spec) | ast.Call(func=ast.Name("isinstance" | "issubclass"), args=[_, spec]):
            return _has_spec(spec)
        case ast.Call(func=ast.Name("getattr" | "hasattr"), args=[_, ast.Constant(setting), *_]):
            return setting in SETTINGS
        case ast.keyword(arg=str(lookup), value=value):
            return "__type" in lookup and _has_name(value)
        case ast.Dict(keys=keys):
            return sum(map(_has_name, keys)) > 1
        case ast.ImportFrom(module=str(module)):
            return module.removesuffix(".kind") in FOLDERS and module.endswith(".kind") and not may_list
    return False


def offences(name, text):
    if name.endswith(".py"):
        return sorted(
            {node.lineno for node in ast.walk(ast.parse(text)) if _tells_apart(node, name in LISTS)}
        )
    return [number for number, line in enumerate(text.splitlines(), 1) if _IN_PAGES.search(line)]


def test_only_a_kinds_own_code_knows_it():
    folders = ("etlcore", "etlapp", "monitor", "routines", "templates", "static")
    files = [
        file
        for each in folders
        for file in (ROOT / each).rglob("*")
        if file.suffix in (".py", ".html", ".js")
    ]
    names = [file.relative_to(ROOT).as_posix() for file in files]
    found = [
        f"{name}:{line}"
        for name in names
        if not name.startswith(OWN) and "/migrations/" not in name
        for line in offences(name, (ROOT / name).read_text(encoding="utf-8"))
    ]
    assert "etlcore/definitions/flow.py" in names
    assert not found, "Ask a trait of the kind instead. See docs/contributing/kinds.md."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'spec.type == "sql"'),
        ("a.py", '"file" != content["type"]'),
        ("a.py", 'kind in ("standard", "sql")'),
        ("a.py", 'match spec.type:\n case "python": pass'),
        ("a.py", "match spec:\n case SqlSource(): pass"),
        ("a.py", "isinstance(spec, Store | spec_module.FileDestination)"),
        ("a.py", "type(spec) is FileSource"),
        ("a.py", 'getattr(spec, "table", "")'),
        ("a.py", 'versions.filter(content__type="file")'),
        ("a.py", '{"sql": 1, "python": 2}[spec.type]'),
        ("a.py", "from etlcore.sources.sql.kind import SQL"),
        ("a.html", '{% if spec.type == "file" %}'),
        ("a.html", '<div data-shown-by="type" data-shown-for="sql python">'),
        ("a.js", 'form.elements.type?.value === "python"'),
    ],
)
def test_each_way_of_telling_kinds_apart_is_found(name, text):
    assert offences(name, text)
