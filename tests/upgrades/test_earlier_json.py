"""The models of receipts, pointers, bounds and notes, on what the first release has stored."""

import json
from pathlib import Path

import pytest
from django.db import connection

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.notes import Notes
from etlcore.destinations.files.receipt import FileReceipt
from etlcore.destinations.sql.receipt import SqlReceipt
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.scope import FileBounds, FilePointer
from etlcore.sources.generic_delta import GenericPointer, WindowBounds
from etlcore.sources.scope import Bounds, Pointer
from etlcore.sources.sql.scope import (
    TableBounds,
    TableMarks,
    TriggerBounds,
    TriggerPointer,
    as_trigger_pointer,
)
from etlcore.sources.stores.scope import StoreBounds, StorePointer
from tests.support import layers

ROWS = json.loads((Path(__file__).parent / "stored" / "rows.json").read_text())
DELTAS = {row["load"]: row for row in ROWS}
# By load and column, the models that share its JSON.
MODELS = {
    ("files", "bounds"): (FileBounds, Notes),
    ("files", "pointer_after"): (FilePointer,),
    ("number", "bounds"): (WindowBounds, TableBounds, Notes),
    ("number", "pointer_after"): (GenericPointer, TableMarks),
    ("number", "receipt"): (SqlReceipt,),
    ("trigger", "bounds"): (TriggerBounds, Notes),
    ("trigger", "pointer_after"): (TriggerPointer,),
    ("store", "bounds"): (StoreBounds, Notes),
    ("store", "pointer_after"): (StorePointer,),
    ("store", "receipt"): (FileReceipt,),
}


@pytest.mark.parametrize(("load", "column"), MODELS)
def test_the_models_know_every_key_and_write_back_what_they_read(load, column):
    init, delta = (row[column] for row in ROWS if row["load"] == load)
    for stored in (init, delta):
        assert set(stored) <= {key for model in MODELS[load, column] for key in model.model_fields}
        for model in MODELS[load, column]:
            read = model.of(json.loads(json.dumps(stored)) | {"unknown": [None]})
            assert read.content() == stored | {"unknown": [None]}
            parsed = read.model_dump(mode="json", exclude_unset=True, exclude={"files", "unknown"})
            assert parsed == {key: value for key, value in stored.items() if key != "files"}
            assert (read | Notes(codes=[])).without("unknown").content() == stored | {"codes": []}


def test_the_values_are_those_that_were_loaded_and_later_keys_have_their_defaults():
    files, number, trigger, store = (DELTAS[name] for name in ("files", "number", "trigger", "store"))
    (file,) = FilePointer.of(files["pointer_after"]).files
    assert (Path(file.path).name, file.size, file.written_ns) == ("day-2.csv", len("id,amount\n2,10\n"), 0)
    assert GenericPointer.of(number["pointer_after"]).value == "2000"
    assert TableMarks.of(number["pointer_after"]).watch is None
    assert TriggerBounds.of(trigger["bounds"]).after == Pointer.of(trigger["pointer_before"])
    assert (FileReceipt.of(store["receipt"]).rows, SqlReceipt.of(number["receipt"]).altered) == (2, [])
    assert Notes.of(files["bounds"]).codes is None


@pytest.mark.parametrize("load", DELTAS)
def test_a_pointer_can_be_met_by_the_reader_of_another_kind(load):
    pointer = Pointer.of(DELTAS[load]["pointer_after"])
    assert bool(FilePointer.of(pointer).files) == (load == "files")
    assert bool(as_trigger_pointer(pointer)) == (load == "trigger")
    assert (pointer == Pointer.of(DELTAS["store"]["pointer_after"])) == (load == "store")


def test_a_null_is_not_an_absent_key():
    init, full = StoreBounds(after=None, version=7), StoreBounds(version=7)
    assert (init.content(), full.content()) == ({"after": None, "version": 7}, {"version": 7})
    assert [StoreBounds.of(each.content()).is_delta for each in (init, full)] == [True, False]


def test_adding_keeps_what_was_there():
    earlier = {"read_files": {"a.csv": DELTAS["files"]["bounds"]["files"]}, "settled_entries": [1]}
    new = Notes(read_files={"a.csv": [], "b.csv": []}, settled_entries=[2])
    expected = {"read_files": earlier["read_files"] | {"b.csv": []}, "settled_entries": [1, 2]}
    assert Bounds.of(earlier).adding(new).content() == expected


def test_a_file_name_that_is_no_unicode_is_kept():
    name = "M\udce4rz.csv"
    written = FilePointer(label=name, files=[File(name, 1, 2, "")]).content()
    read = FilePointer.of(json.loads(json.dumps(written)))
    assert (read.label, read.files[0].path) == (name, name)


def test_a_request_saves_the_json_that_it_was_read_with(live):
    live.apply(layers.flow())
    number = live.run("inbound", layers.csv((1, "EU", 10)))["request"]
    columns = ("bounds", "pointer_before", "pointer_after", "receipt")
    for row in ROWS:
        LoadRequest.objects.filter(pk=number).update(**{name: row.get(name) for name in columns})
        LoadRequest.objects.get(pk=number).save()
        with connection.cursor() as cursor:
            table = LoadRequest._meta.db_table
            cursor.execute(f"SELECT {', '.join(columns)} FROM {table} WHERE id = %s", [number])
            stored = [text and json.loads(text) for text in cursor.fetchone()]
        assert stored == [row.get(name) for name in columns]
