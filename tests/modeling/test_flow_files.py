import glob
import re
from pathlib import Path

import pytest
from django.core.management import call_command

from etlapp.modeling.catalog import active_flow
from etlapp.modeling.flowfiles import applying
from etlapp.modeling.flowfiles.applying import FlowFileError, apply_file
from etlapp.modeling.models import Definition, Version
from etlcore.definitions.flow import Flow
from tests.modeling.conftest import SHOP


def line_with(text, part):
    (number,) = [number for number, line in enumerate(text.split("\n"), 1) if part in line]
    return number


def test_scalars_stay_as_typed(shop):
    assert active_flow().meanings["statuses"].values == {"010": "Open", "NO": "Not ordered"}


def test_applying_twice_changes_nothing(shop, apply):
    before = list(Definition.objects.values()), Version.objects.count()
    assert apply(shop).activation.changed == []
    assert (list(Definition.objects.values()), Version.objects.count()) == before


def test_only_what_changed_gets_a_new_version(shop, apply):
    (version,) = apply(shop.replace("Not ordered", "Declined"), "grace").activation.changed
    assert (version.definition.name, version.number, version.activated_by) == ("statuses", 2, "grace")


def test_another_order_of_fields_is_a_change(shop, apply):
    apply(shop.replace("      day: date\n      clock: time\n", "      clock: time\n      day: date\n"))
    assert active_flow().structure("orders").names[2:4] == ["clock", "day"]


def test_a_path_is_relative_to_the_flow_file_whatever_its_folder_is_called(apply, tmp_path):
    folder = tmp_path / "flows [old]"
    folder.mkdir()
    (folder / "orders.csv").touch()
    (folder / "flow.yaml").write_text(SHOP)
    apply_file(folder / "flow.yaml", "ada")
    assert glob.glob(active_flow().sources["order_file"].path) == [str(folder / "orders.csv")]  # noqa: PTH207


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_as_editors_save_it_gives_the_same_objects(apply, encoding, line_end):
    text = SHOP.replace("Open", "倔介姬淬倔介姬淬")
    apply(text)
    assert apply(text.replace("\n", line_end).encode(encoding)).activation.changed == []
    assert active_flow().meanings["statuses"].values["010"] == "倔介姬淬倔介姬淬"


def test_a_file_in_another_encoding_is_refused_at_the_line_that_shows_it(refused):
    ((line, text),) = refused(SHOP.replace("Open", "Geöffnet").encode("cp1252"))
    assert (line, "not UTF-8" in text) == (line_with(SHOP, "Open"), True)


def test_aliases_merge_keys_and_empty_sections_are_read(apply):
    apply("""
        format: 1
        loads:
        infosources:
          first:
            fields: &shared {a: char(1), b: int}
          second:
            fields: {<<: *shared, b: date, c: time}
        """)
    assert active_flow().infosources["second"].content() == {
        "fields": {"a": "char(1)", "b": "date", "c": "time"}
    }


@pytest.mark.parametrize(
    ("old", "new", "place", "says"),
    [
        ("    path: orders", "    paht: orders", "paht", 'Did you mean "path"?'),
        ("loads:", "laods:", "laods", 'Did you mean "loads"?'),
        ("    target: orders", "    traget: orders", "traget", 'Did you mean "target"?'),
        ("    target: orders\n", "", "  to_orders:", '"target" is missing'),
        ("type: domain", "type: domian", "domian", 'Did you mean "domain"?'),
        ("note: char(40)", "note: varchar", "varchar", "is no type"),
        ("      id: ID", "      id: ID\n      id: STATUS", "id: STATUS", "given twice"),
        ('"dec(9,3)"', "dec(9,3)", "WEIGHT", 'in quotes: "dec(9,3)"'),
        ("amount: AMOUNT", "amount: {formula: AMOUNT, constant: 1}", "constant", "exactly one of"),
        ("amount: AMOUNT", "amount: AMUONT", "AMUONT", 'Did you mean "AMOUNT"?'),
        ("amount: AMOUNT", "amount: |\n        1 +\n        AMUONT +\n        2", "AMUONT", "AMUONT"),
        ("amount: AMOUNT", "amount: >\n        1 +\n        AMUONT +\n        2", "AMUONT", "AMUONT"),
        ("amount: AMOUNT", "amount: 1 +\n        2 + AMUONT\n        + 2", "AMUONT", "AMUONT"),
        (
            "amount: AMOUNT",
            'amount:\n        formula: "1 +\n          AMUONT +\n          2"',
            "AMUONT",
            "AMUONT",
        ),
        ("return source_package", "return source_package +", "source_package +", "start_routine, line 5"),
        ("text.upper()", "text.upper(", "upper", "libraries.notes"),
        ("key: [id]", "key:\n      - id\n      - idd", "idd", "idd"),
        (
            "transformation: to_orders",
            "transformation: to_orders\n    package_size: 1.5",
            "1.5",
            "whole number",
        ),
        ("      id: ID", "\tid: ID", "\t", "tab"),
        ("      id: ID", "      id: 'A' & ID", "'A'", "double quotes"),
        ("      id: ID", '      id: "ID', '"ID', "not YAML"),
        ("      id: ID", "      id: I\x07D", "\x07", "U+0007"),
        ("      id: ID", "      id: !!python/name:os.sep ID", "!!", "no tags"),
        ("      id: ID", "      id: *ID", "*ID", "alias"),
        ("loads:", "---\nloads:", "loads:", "one YAML document"),
        ("format: 1", "format:\xa01", "\xa0", "no-break space"),
        ("format: 1", "```yaml\nformat: 1", "```", "Markdown fence"),
        ("format: 1", "format: 2", "format: 2", "later Loadlight"),
        ("format: 1\n", "", "meanings", '"format" is missing'),
    ],
)
def test_one_fault_gives_one_problem_at_its_line(refused, old, new, place, says):
    text = SHOP.replace(old, new)
    ((line, problem),) = refused(text)
    assert line == line_with(text, place)
    assert says in problem


def test_faults_of_form_and_of_meaning_are_listed_together_and_nothing_is_applied(refused):
    text = (
        SHOP.replace("type: domain", "type: domian")
        .replace("id: ID", "id: {formula: ID, aggregation: avg}")
        .replace("amount: AMOUNT", "amount: AMUONT")
        .replace("transformation: to_orders", "transformation: to_order")
    )
    places = ["domian", "avg", "AMUONT", "transformation: to_order"]
    assert [line for line, _ in refused(text)] == [line_with(text, place) for place in places]
    assert not Definition.objects.filter(builtin=False).exists()


@pytest.mark.parametrize("text", ["", "# nothing\n", "- a\n", "ID,NAME\n1,a\n"])
def test_what_is_no_flow_file_is_told_how_one_starts(refused, text):
    assert 'starts with "format: 1"' in refused(text)[0][1]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a: " + "[" * 100_000, "nested more than 32"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(50)),
            "nested more than 32",
        ),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "aliases",
        ),
        ("a: &a [*a]", "no complete"),
    ],
    ids=["brackets", "aliases in depth", "aliases in breadth", "alias of itself"],
)
def test_a_file_past_a_limit_is_refused(refused, text, says):
    assert says in refused(text)[0][1]


def test_a_file_that_is_too_large_is_refused(refused):
    assert "20,000,000 bytes" in refused(b"#" * (applying.MAX_BYTES + 1))[0][1]


def test_a_missing_file_is_named(db, tmp_path):
    with pytest.raises(FlowFileError, match=r"absent\.yaml: No such file"):
        apply_file(tmp_path / "absent.yaml", "ada")


def test_the_command_prints_results_and_warnings_apart(shop, tmp_path, capsys, admin_client):
    admin_client.post("/transformations/to_orders/groups/", {"group": "extra"})
    (tmp_path / "flow.yaml").write_text(shop.replace("amount: AMOUNT", "amount: AMOUNT * 2"))
    call_command("apply", tmp_path / "flow.yaml")
    printed = capsys.readouterr()
    assert printed.out == 'Activated transformation "to_orders", version 2.\n1 activated, 8 unchanged.\n'
    assert f"line {line_with(shop, '  to_orders:')}: warning:" in printed.err
    assert "edits that admin had not activated" in printed.err


def test_the_manuals_example_applies_and_its_table_has_every_key(apply):
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "flow-files.md").read_text()
    assert apply(manual.split("```yaml\n")[1].split("```")[0]).warnings == []
    schemas = [Flow.model_json_schema(), *Flow.model_json_schema()["$defs"].values()]
    keys = {key for schema in schemas for key in schema.get("properties", ())}
    assert [key for key in keys - {"python", "code"} if not re.search(rf"[`{{ ]{key}[`:]", manual)] == []
