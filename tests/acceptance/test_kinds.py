"""A kind of source and a kind of destination from another package, each in one file under toy_kinds/."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from django.conf import settings
from django.test import Client

from etlapp.modeling.catalog import active_flow, flow_from_contents
from etlapp.modeling.flowfiles import schema
from etlcore.checks.guarded import GuardedFlow
from etlcore.definitions.flow import Flow, Reference
from etlcore.destinations.kinds import destination_kinds
from etlcore.errors import LoadlightError
from etlcore.sources.kinds import source_kinds
from tests.support.installation import MANAGE, Installation
from tests.support.users import user_with
from tests.support.workbench import activate, table

pytestmark = pytest.mark.usefixtures("real_worker")

TOYS = Path(__file__).parent / "toy_kinds"
ENTRY_POINTS = """
[loadlight.sources]
journal = toy_journal:KIND
[loadlight.destinations]
shelf = toy_shelf:KIND
"""
FLOW = """
format: 1
sources:
  changes:
    type: journal
    path: changes.jsonl
    skip: "#"
    batch: 2
    column_names: {AMOUNT: value}
    key: ID
    record_mode: MODE
    delta: {type: number, field: SEQ, lower: 0}
    fields: {SEQ: int, MODE: char(1), ID: int, NAME: text, AMOUNT: "dec(9,2)"}
destinations:
  stock:
    type: shelf
    path: stock.json
    key: ID
    fields: {ID: int, NAME: text, AMOUNT: "dec(9,2)"}
transformations:
  to_stock:
    source: changes
    target: stock
    rules: {ID: ID, NAME: TOUPPER(NAME), AMOUNT: AMOUNT * 2}
loads:
  fill: {transformation: to_stock, mode: delta}
"""
FIRST = """\
# Opened on Monday
{"seq": 1, "id": 1, "name": "bolt", "value": "1.25"}
{"seq": 2, "id": 2, "name": "nut", "value": "0.40"}
{"seq": 3, "id": 3, "name": "washer", "value": "0.05"}
"""
LATER = """\
{"seq": 4, "id": 1, "name": "bolt m8", "value": "1.50"}
{"seq": 5, "id": 2, "mode": "D"}
{"seq": 6, "id": 4, "name": "rivet", "value": "3.00"}
"""
TITLED = "def rule(row, ctx):\n    return row['NAME'].title()\n"
AFTER_INIT = [("1", "BOLT", "2.50"), ("2", "NUT", "0.80"), ("3", "WASHER", "0.10")]
AFTER_DELTA = [("1", "BOLT M8", "3.00"), ("3", "WASHER", "0.10"), ("4", "RIVET", "6.00")]


def package(folder, entry_points):
    """What installing a package leaves behind, beside its modules."""
    about = folder / f"{folder.name}-1.0.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {folder.name}\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(entry_points)
    return folder


def look_for_kinds():
    """A process looks once, and this one has started before the package was there."""
    for cached in (source_kinds, destination_kinds, schema._adapter, schema._options):
        cached.cache_clear()
    for model in (Flow, GuardedFlow):
        model.model_rebuild(force=True)


@pytest.fixture(scope="module", autouse=True)
def site(tmp_path_factory, own_worker):
    """Before the module's worker starts, so that it inherits the variable."""
    folder = package(tmp_path_factory.mktemp("toys"), ENTRY_POINTS)
    for module in TOYS.glob("*.py"):
        shutil.copy(module, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        patch.syspath_prepend(folder)
        look_for_kinds()
        yield folder
    look_for_kinds()


@pytest.fixture
def allowed():
    folder = settings.HOME / "files" / uuid4().hex
    folder.mkdir(parents=True)
    return folder


def client_of(*roles):
    client = Client()
    client.force_login(user_with(roles[0], *roles))
    return client


def rows_on(shelf):
    return [(row["ID"], row["NAME"], row["AMOUNT"]) for row in json.loads(shelf.read_text())["rows"]]


def run(live, load="fill"):
    request = live.run(load)
    assert request["light"] == "green", request
    return request


def test_an_init_and_a_delta_run_between_them_and_deleting_the_delta_takes_it_back(live):
    shelf = live.folder / "stock.json"
    live.write("changes.jsonl", FIRST)
    live.apply(FLOW)
    run(live)
    assert rows_on(shelf) == AFTER_INIT

    live.write("changes.jsonl", FIRST + LATER)
    delta = run(live)
    assert delta["records"]["read"] == 3
    assert rows_on(shelf) == AFTER_DELTA

    client, number = client_of("administrator"), delta["request"]
    undone = f"The shelf goes back to its state before request {number}."
    for address, texts in {
        "/": ["Journal source", "Shelf destination"],
        "/sources/": ["changes.jsonl", "By rising number"],
        "/sources/changes/check/": ["Delta"],
        "/destinations/": [str(shelf), "Shelf"],
        "/destinations/stock/": ["JSON shelf", "Lies at", "The shelf goes back to its earlier state."],
        "/loads/fill/": ["changes", "stock"],
        "/loads/fill/pointer/": ["fill"],
        "/monitor/": ["stock"],
        f"/monitor/{number}/": ["stock"],
        f"/monitor/{number}/packages/1/data/": ["rivet"],
        f"/monitor/{number}/delete/": [undone],
    }.items():
        page = client.get(address)
        assert page.status_code == 200, address
        assert [text for text in texts if text not in page.text] == [], address

    live.ok("delete", number, "--yes")
    assert rows_on(shelf) == AFTER_INIT
    assert undone in client.get(f"/monitor/{number}/").text
    assert run(live)["records"]["read"] == 3
    assert rows_on(shelf) == AFTER_DELTA


def test_deleting_several_requests_undoes_the_latest_first(live):
    live.write("changes.jsonl", FIRST)
    live.apply(FLOW)
    init = run(live)
    live.write("changes.jsonl", FIRST + LATER)
    run(live)
    live.ok("delete", init["request"], "--yes")
    assert rows_on(live.folder / "stock.json") == []


def test_safeguards_hold_for_them(live):
    live.write("changes.jsonl", FIRST)
    live.apply(FLOW)
    run(live)
    (live.folder / "stock.json").unlink()
    live.write("changes.jsonl", FIRST + LATER)
    held = live.run("fill")
    assert held["light"] == "yellow"
    assert "is gone, and this delta would make it anew" in json.dumps(held)
    assert not (live.folder / "stock.json").exists()


def test_a_snapshot_deletes_a_key_again_that_an_undo_has_brought_back(live):
    live.write("changes.jsonl", FIRST)
    live.apply(FLOW.replace("mode: delta", "mode: snapshot").replace("    record_mode: MODE\n", ""))
    run(live)
    live.write("changes.jsonl", "".join(FIRST.splitlines(keepends=True)[:-1]))
    live.ok("delete", run(live)["request"], "--yes")
    assert rows_on(live.folder / "stock.json") == AFTER_INIT
    run(live)
    assert rows_on(live.folder / "stock.json") == AFTER_INIT[:2]


def holds(request):
    return [(hold["id"], hold["number"]) for hold in request["holds"]]


def test_a_delta_that_adds_is_held_until_late_numbers_are_ruled_out(live):
    live.write("changes.jsonl", FIRST)
    live.apply(FLOW.replace("lower: 0", "image: additive").replace("    record_mode: MODE\n", ""))
    run(live)
    assert holds(live.run("fill")) == [("DELTA", 32)]


def test_numbers_that_start_again_are_held_and_then_read_from_the_start(live):
    live.write("changes.jsonl", FIRST)
    live.apply(FLOW)
    run(live)
    live.write("changes.jsonl", '{"seq": 1, "id": 7, "name": "pin", "value": "0.10"}\n')
    held = live.run("fill")
    assert holds(held) == [("DELTA", 15)]
    live.ok("remedy", held["request"], 2)
    assert rows_on(live.folder / "stock.json") == [*AFTER_INIT, ("7", "PIN", "0.20")]
    assert run(live)["records"]["read"] == 0


def test_numbers_that_start_again_are_held_also_once_they_reach_the_lower_interval(live):
    live.write("changes.jsonl", '{"seq": 150, "id": 1, "name": "bolt", "value": "1.25"}\n')
    live.apply(FLOW.replace(", lower: 0", ""))
    run(live)
    pins = (f'{{"seq": {number}, "id": {number}, "name": "pin", "value": "0.10"}}\n' for number in (7, 60))
    live.write("changes.jsonl", "".join(pins))
    held = live.run("fill")
    assert holds(held) == [("DELTA", 15)]
    live.ok("remedy", held["request"], 2)
    assert {row[0] for row in rows_on(live.folder / "stock.json")} == {"1", "7", "60"}


def test_both_are_made_and_edited_in_their_pages(live, allowed):
    client, journal, shelf = client_of("developer", "modeller"), allowed / "in.jsonl", allowed / "out.json"
    journal.write_text(FIRST)
    fields = [{"name": "ID", "type": "int", "key": 1}, {"name": "NAME", "type": "text"}]
    amount = {"name": "AMOUNT", "type": "dec(9,2)"}
    form = client.get("/sources/-/new/").text
    assert '<option value="journal">Journal of changes</option>' in form
    assert "A regular expression for the lines that are no changes." in form

    own = {"journal-path": journal, "journal-skip": "#", "journal-column_names": '{"AMOUNT": "value"}'}
    source = {"name": "changes", "type": "journal", "field_table": table(*fields, amount), **own}
    assert "HX-Redirect" in activate(client, "/sources/-/new/", **source).headers
    destination = {
        "name": "stock",
        "type": "shelf",
        "field_table": table(*fields, amount),
        "shelf-path": shelf,
    }
    assert "HX-Redirect" in activate(client, "/destinations/-/new/", **destination).headers
    written = {"ID": "int", "NAME": "text", "AMOUNT": "dec(9,2)"}
    source = {"type": "journal", "path": str(journal), "skip": "#", "column_names": {"AMOUNT": "value"}}
    source |= {"key": ["ID"], "fields": written}
    destination = {"type": "shelf", "path": str(shelf), "key": ["ID"], "fields": written}
    assert active_flow().sources["changes"].content() == source
    assert active_flow().destinations["stock"].content() == destination

    activate(client, "/sources/changes/", **{"journal-encoding": "cp1252", "journal-batch": "1"})
    activate(client, "/destinations/stock/edit/", **{"shelf-indented": "on"})
    assert active_flow().sources["changes"].content() == source | {"encoding": "cp1252", "batch": 1}
    assert active_flow().destinations["stock"].content() == destination | {"indented": True}

    rules = {"ID": "ID", "NAME": {"routine": TITLED}, "AMOUNT": "AMOUNT"}
    transformation = {"source": "changes", "target": "stock", "rules": rules}
    live.apply({"transformations": {"copy": transformation}, "loads": {"fill": {"transformation": "copy"}}})
    run(live)
    assert rows_on(shelf) == [("1", "Bolt", "1.25"), ("2", "Nut", "0.40"), ("3", "Washer", "0.05")]
    assert '\n  "rows"' in shelf.read_text()


def test_their_pages_refuse_bad_settings_foreign_folders_and_code_from_a_modeller(live, tmp_path):
    live.apply(FLOW)
    modeller, before = client_of("modeller"), active_flow()
    outside = "is outside the folders that pages may use"
    for address, change, refusal in [
        ("/sources/changes/", {"journal-batch": "0"}, "Batch: Input should be greater than or equal to 1."),
        ("/sources/changes/", {"journal-column_names": "[1]"}, "Column names: Input should be a valid dict"),
        ("/sources/changes/", {"journal-path": ""}, "Journal: This field is required."),
        ("/sources/changes/", {"journal-path": tmp_path / "other.jsonl"}, outside),
        ("/destinations/stock/edit/", {"shelf-path": tmp_path / "other.json"}, outside),
        ("/sources/changes/", {"journal-skip": ".*"}, "That would change the skip of"),
    ]:
        assert refusal in activate(modeller, address, **change).text
    assert active_flow() == before
    activate(modeller, "/sources/changes/", **{"journal-batch": "7"})
    assert active_flow().sources["changes"].batch == 7


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (
            "type: journal",
            "type: jornal",
            'one of "file", "sql", "python", "journal". Did you mean "journal"?',
        ),
        ("batch: 2", "bacth: 2", '"bacth" is an unknown key. Did you mean "batch"?'),
        ("batch: 2", "table: t", '"table" does not go with the type "journal".'),
        ('skip: "#"', 'skip: "("', "This is no regular expression"),
        ("type: number", "type: date", "A source of type journal has no date delta. Use one of: number."),
        ("stock.json\n    key: ID", "stock.json", 'A shelf needs a "key".'),
    ],
)
def test_a_flow_file_is_checked(live, old, new, problem):
    assert problem in live.refused("apply", live.write("flow.yaml", FLOW.replace(old, new)))


@pytest.mark.slow
def test_a_command_finds_them_and_stays_quick(tmp_path, site):
    installation = Installation(tmp_path, program=[sys.executable, MANAGE])
    installation.write("changes.jsonl", FIRST)
    installation.apply(FLOW)
    installation.program = [sys.executable, "-Ximporttime", MANAGE]
    done = installation.command("run", "fill")
    assert done.returncode == 0, done.stdout
    assert rows_on(installation.folder / "stock.json") == AFTER_INIT
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "django" in imported
    assert not imported & {"pyarrow", "pandas", "duckdb", "numpy", "sqlalchemy"}

    installation.program, installation.environment["PYTHONPATH"] = [sys.executable, MANAGE], ""
    assert 'has the type "journal", which is not installed' in installation.refused("run", "fill")
    assert 'has the type "journal", which is not installed' in installation.refused("delete", 1, "--yes")


def test_a_stored_object_names_the_kind_that_is_missing():
    with pytest.raises(
        LoadlightError, match='The destination "d" has the type "lake", which is not installed'
    ):
        flow_from_contents({Reference("destinations", "d"): {"type": "lake", "fields": {}}})


@contextmanager
def changed_toy(folder, old, new):
    text, module = (TOYS / "toy_journal.py").read_text(), f"toy_{uuid4().hex}"
    assert old in text
    package(folder, f"[loadlight.sources]\nother = {module}:KIND\n")
    (folder / f"{module}.py").write_text(text.replace(old, new))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('code_settings=("skip",),', "", "missing 1 required keyword-only argument: 'code_settings'"),
        ("reads_table=False,", "", "missing 1 required keyword-only argument: 'reads_table'"),
        ('connection: ClassVar[str] = ""', "", 'Its spec must state "connection"'),
        ('("skip",),  #', '("skipp",),  #', '"skipp" is among its code_settings, but is no field'),
        ("reads_files=False", "reads_files=True", "its spec derives from FileSource"),
        ('Literal["journal"]', 'Literal["cube"]', '"cube" cannot name a kind'),
        ('Literal["journal"]', 'Literal["sql"]', 'There is a kind "sql" already'),
        ('Literal["journal"]', "str", 'needs the field "type", as a Literal'),
        ("KIND = SourceKind(", "KIND = dict(", "It is no SourceKind"),
    ],
)
def test_an_entry_that_leaves_a_trait_open_or_contradicts_itself_is_refused(tmp_path, old, new, cause):
    with changed_toy(tmp_path / "other", old, new), pytest.raises(LoadlightError) as refusal:
        source_kinds.__wrapped__()
    assert cause in str(refusal.value)
