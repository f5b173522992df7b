"""Each case changes one flow file, and says what that does to the rows of its load."""

from copy import deepcopy
from functools import reduce

import pytest
import yaml

from etlcore.checks.flow import check_flow
from etlcore.checks.outdating import result_changes
from etlcore.definitions.flow import Flow

FLOW = yaml.safe_load("""
meanings:
  kinds: {type: mapping, values: {A: Actual, P: Plan}}
  others: {type: mapping, values: {A: Other}}
conversions:
  tidy: {input: TOUPPER(VALUE), output: TOLOWER(VALUE)}
infoobjects:
  customer: {type: char(4), master_data: customers}
libraries:
  rates: "RATE = 2"
  helpers: "import rates\\ndef double(x):\\n    return x * rates.RATE"
  unused: "X = 1"
sources:
  file:
    type: file
    path: items/*.csv
    fields:
      ID: char(4)
      CUST: {infoobject: customer}
      KIND: {type: char(1), meaning: kinds}
      NET: {type: "dec(9,2)", decimal: "."}
      ITEM: numc(2)
      DAY: {type: date, date_format: DD/MM/YYYY}
      SPARE: char(5)
stores:
  customers: {type: standard, key: id, fields: {id: char(4), land: char(2)}}
  buyers: {type: standard, key: id, fields: {id: char(4), land: char(2)}}
  prices:
    type: standard
    key: [id, until]
    valid_from: since
    valid_to: until
    fields: {id: char(4), since: date, until: date, price: "dec(9,2)"}
  items:
    type: standard
    key: [id]
    fields:
      {id: char(8), land: char(2), kind: char(10), net: "dec(9,2)", gross: "dec(9,2)", twice: "dec(12,2)",
       price: "dec(9,2)", item: numc(2), label: char(20), day: date, version: "dec(3,1)", note: char(5)}
transformations:
  t:
    source: file
    target: items
    global_part: "import helpers"
    rules:
      id: ALPHA_IN(ID)
      land: CUST.land
      kind: MEANING(KIND)
      net: NET
      gross: NET * 1.19 + 1 + 2
      twice: {routine: "def rule(source, ctx):\\n    return helpers.double(source.NET)"}
      price: LOOKUP(prices.price, ID, DAY)
      item: ITEM
      label: TIDY_IN(ID)
      day: DAY
      version: {constant: "1"}
loads:
  load: {transformation: t, mode: delta, filter: {KIND: [{low: A}, {low: P}]}}
""")
RULES, SOURCE, TARGET = "transformations.t.rules", "sources.file.fields", "stores.items.fields"
SQL = "transformations.t.start_routine"
GROUPS = {"transformations.t.rule_groups": {"a": {"note": "'a'"}, "b": {"note": "'b'"}}}
THROUGH = {
    "infosources": {"mid": {"fields": {"id": "char(4)", "net": "dec(9,2)", "spare": "char(5)"}}},
    "transformations.t": {
        "source": "file",
        "target": "mid",
        "rules": {"id": "ID", "net": "NET / 3", "spare": "SPARE"},
    },
    "transformations.u": {"source": "mid", "target": "items", "rules": {"id": "id", "net": "net"}},
    "loads.load.transformation": ["t", "u"],
}
NEW_FIELD = {f"{SOURCE}.NEW": {"type": "char(3)", "optional": True}, f"{TARGET}.new": "char(5)"}


def edited(*edits):
    content = deepcopy(FLOW)
    for path, value in (each for edit in edits for each in edit.items()):
        *keys, last = path.split(".")
        holder = reduce(dict.get, keys, content)
        holder.pop(last) if value is None else holder.update({last: deepcopy(value)})
    flow = Flow.model_validate(content)
    assert not [problem for problem in check_flow(flow) if not problem.is_warning]
    return flow


def changes(edit, base=None):
    return result_changes(edited(base or {}), "load", edited(base or {}, edit), "load")


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({f"{RULES}.net": "NET * 2"}, 'The rule for net in "t" has changed'),
        ({f"{RULES}.gross": "NET * (1.19 + 1) + 2"}, 'The rule for gross in "t" has changed'),
        ({f"{RULES}.note": "SPARE"}, 'The rule for note in "t" is new'),
        ({f"{RULES}.day": None}, 'The rule for day in "t" has been removed'),
        ({f"{RULES}.version": {"constant": "2"}}, 'The rule for version in "t" has changed'),
        ({f"{RULES}.net": {"formula": "NET", "aggregation": "sum"}}, "from overwrite to sum"),
        ({f"{RULES}.land": {"formula": "CUST.land", "on_miss": "reject"}}, "now rejects a record"),
        ({f"{RULES}.twice": {"routine": "def rule(source, ctx):\n    return 1"}}, "twice"),
        ({SQL: {"sql": "SELECT * FROM source_package"}}, 'The start routine of "t" is new'),
        ({"transformations.t.global_part": "import helpers\nX = 1"}, "The global part"),
        ({"libraries.rates": "RATE = 3"}, 'The library "rates" has changed'),
        ({"meanings.kinds.values": {"A": "Actual"}}, 'The meaning "kinds" has changed'),
        ({f"{SOURCE}.KIND.meaning": "others"}, 'kind in "t" now takes'),
        ({"conversions.tidy.input": "VALUE"}, 'The conversion routine "tidy" has changed'),
        ({"infoobjects.customer.master_data": "buyers"}, 'land in "t" now takes other master data'),
        ({"loads.load.filter": {"KIND": [{"low": "A"}]}}, "The filter has changed"),
        ({"loads.load.duplicates": "last"}, '"duplicates" has changed from hold to last'),
        ({"loads.load.semantic_key": ["ID"]}, "The semantic key has changed"),
        ({f"{SOURCE}.NET.decimal": ","}, 'The field NET of "file" is read in another notation'),
        ({f"{SOURCE}.DAY.date_format": "MM/DD/YYYY"}, "DAY"),
        ({"sources.file.century_start": 1900}, "DAY"),
        ({"sources.file.record_mode": "KIND"}, "other record modes"),
        ({f"{SOURCE}.NET.column": "GROSS"}, "another column"),
        ({f"{SOURCE}.ID": "numc(4)"}, "from char(4) to numc(4)"),
        ({f"{TARGET}.gross": "dec(11,4)"}, 'gross of "items" has changed from dec(9,2) to dec(11,4)'),
        ({f"{TARGET}.twice": "dec(14,4)"}, "twice"),
        ({f"{TARGET}.id": "char(10)"}, "now pads to 10 characters"),
        ({"stores.items.key": ["id", "item"]}, 'The key of "items" has changed'),
        ({"stores.prices.valid_from": None, "stores.prices.valid_to": None}, "other validity fields"),
        ({**NEW_FIELD, f"{RULES}.new": "IF(NEW = '', 'none', NEW)"}, 'new in "t" is new'),
        ({**NEW_FIELD, f"{RULES}.new": "IF(NEW = '', SKIP_RECORD(), NEW)"}, 'new in "t" is new'),
        ({**NEW_FIELD, f"{RULES}.new": "NEW & KIND"}, 'new in "t" is new'),
    ],
)
def test_a_change_that_alters_rows_is_named_once(edit, said):
    [change] = changes(edit)
    assert said in change


@pytest.mark.parametrize(
    "edit",
    [
        {f"{RULES}.gross": "((net*1.19)\n + 1) + 2", f"{RULES}.kind": "meaning( Kind )"},
        {f"{RULES}.price": "lookup(PRICES.Price, id, day)"},
        {
            f"{RULES}.twice": {
                "routine": 'def rule(source,ctx):\n  "Doubles."\n  return helpers.double( source.NET) # x'
            }
        },
        {"libraries.rates": "# The rate.\nRATE=2", "libraries.unused": "X = 2"},
        {RULES: dict(reversed(FLOW["transformations"]["t"]["rules"].items()))},
        {f"{RULES}.version": "1.0", f"{RULES}.net": {"formula": "NET", "aggregation": "overwrite"}},
        {f"{RULES}.land": {"formula": "CUST.land", "on_miss": "warn"}},
        {f"{RULES}.net": {"formula": "NET", "on_miss": "reject"}},
        {"meanings.others.values": {}, "conversions.tidy.output": "VALUE", "conversions.tidy.label": "Tidy"},
        {
            f"loads.load.{key}": value
            for key, value in {"package_size": 7, "on_error": "continue", "lookups": "follow"}.items()
        },
        {"loads.load.filter": {"kind": [{"low": "P"}, {"low": "A", "option": "EQ"}]}},
        {"loads.load.mode": "full", "loads.load.filter": {}},
        {"sources.file.path": "other/*.csv", f"{SOURCE}.NET.label": "Net", f"{SOURCE}.SPARE": "int"},
        {"sources.file.decimal": ",", "sources.file.empty_values": ["n/a"], f"{SOURCE}.NET.round": True},
        {f"{SOURCE}.NET.column": "Net value", f"{SOURCE}.NET.other_columns": ["NET"]},
        {f"{SOURCE}.NET.type": "dec(15,3)", f"{TARGET}.net": "dec(15,3)", f"{TARGET}.gross": "dec(15,2)"},
        {f"{SOURCE}.ITEM": "numc(4)", f"{TARGET}.item": "numc(4)", f"{TARGET}.label": "text"},
        {f"{SOURCE}.ITEM": "char(10)", f"{TARGET}.item": "char(10)", f"{TARGET}.version": "dec(5,2)"},
        {f"{TARGET}.new": "int", "stores.customers.fields.name": "text"},
        {**NEW_FIELD, f"{RULES}.new": "TOUPPER(NEW)", "stores.items.key": ["id", "new"]},
        {f"{TARGET}.new": "int", f"{RULES}.new": {"initial": True}},
        {"transformations.copy": FLOW["transformations"]["t"], "loads.load.transformation": "copy"},
        {
            f"{SOURCE}.NET": None,
            f"{SOURCE}.VALUE": {"type": "dec(9,2)", "column": "NET", "decimal": "."},
            f"{RULES}.net": "VALUE",
            f"{RULES}.gross": "VALUE * 1.19 + 1 + 2",
            f"{RULES}.twice": {"routine": "def rule(source, ctx):\n    return helpers.double(source.VALUE)"},
        },
    ],
)
def test_a_change_that_alters_no_row_is_none(edit):
    assert changes(edit) == []


def test_a_filter_counts_only_for_a_delta_and_a_semantic_key_only_with_routines():
    base = {"loads.load.mode": "full", f"{RULES}.twice": None}
    assert changes({"loads.load.filter": {}, "loads.load.semantic_key": ["ID"]}, base) == []


def test_a_longer_numc_shows_in_a_text():
    [change] = changes({f"{SOURCE}.ITEM": "numc(4)"}, {f"{RULES}.label": "ID & ITEM"})
    assert (
        change == 'The rule for label in "t" makes a text of ITEM, which has changed from numc(2) to numc(4)'
    )


def test_more_decimals_show_where_they_were_rounded_on_reading():
    assert changes({f"{SOURCE}.NET.type": "dec(10,3)"}, {f"{SOURCE}.NET.round": True})


def test_fields_that_swap_their_columns_change_their_rules():
    swapped = {f"{SOURCE}.ID": {"type": "char(4)", "column": "CUST"}, f"{SOURCE}.CUST.column": "ID"}
    assert 'The rule for id in "t" has changed' in changes(swapped)


def test_sql_is_compared_by_what_it_says():
    base = {SQL: {"sql": "SELECT * FROM source_package WHERE KIND = 'A'"}}
    assert changes({SQL: {"sql": "select *\nfrom SOURCE_PACKAGE -- Actuals.\nwhere (kind='A')"}}, base) == []
    assert changes({SQL: {"sql": "SELECT * FROM source_package WHERE KIND = 'a'"}}, base) == [
        'The start routine of "t" has changed'
    ]


def test_rule_groups_are_compared_one_by_one():
    path = "transformations.t.rule_groups"
    assert changes({f"{path}.b.note": "'c'"}, GROUPS) == [
        'The rule for note in the group "b" of "t" has changed'
    ]
    assert changes({f"{path}.b": None}, GROUPS) == ['The rule group "b" in "t" has been removed']
    assert changes({f"{path}.c": {}}, GROUPS) == ['The rule group "c" in "t" is new']
    assert changes({f"{RULES}.net": "-NET"}, GROUPS) == ['The rule for net in "t" has changed']
    assert changes({f"{path}.b": None, f"{path}.c": {"note": "'b'"}}, GROUPS) == []


def test_an_infosource_passes_on_only_what_is_read():
    assert changes({f"{RULES}.spare": "'x'"}, THROUGH) == []
    assert changes({f"{RULES}.net": "NET / 4"}, THROUGH) == ['The rule for net in "t" has changed']
    assert changes({"infosources.mid.fields.net": "dec(11,4)"}, THROUGH) == [
        'The field net of "mid" has changed from dec(9,2) to dec(11,4)'
    ]


def test_a_new_column_goes_through_an_infosource():
    grown = {**NEW_FIELD, "infosources.mid.fields.new": "char(5)", "transformations.u.rules.new": "new"}
    assert changes({**grown, f"{RULES}.new": "NEW"}, THROUGH) == []
    assert 'The rule for new in "u" is new' in changes({**grown, f"{RULES}.new": "SPARE"}, THROUGH)
