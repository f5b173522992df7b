import pytest
import yaml
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from etlapp.modeling.catalog import active_flow
from etlapp.modeling.flowfiles.exporting import as_yaml, export_objects
from etlapp.modeling.flowfiles.nodes import parse
from etlcore.errors import LoadlightError
from tests.modeling.conftest import SHOP


def test_export_then_apply_on_an_empty_home_gives_the_same_objects(apply):
    with transaction.atomic():
        apply(SHOP)
        exported, objects = export_objects(), active_flow()
        transaction.set_rollback(True)
    assert not active_flow().loads
    apply(exported)
    assert active_flow() == objects
    assert export_objects() == exported


def test_an_export_holds_all_that_a_load_needs_and_no_more(shop, apply):
    apply(shop.replace("amount: AMOUNT", "amount: CURRENCY_SHIFT(AMOUNT, CURRENCY)"))
    exported = yaml.safe_load(export_objects(["load_orders"]))
    assert exported.pop("format") == 1
    assert {kind: sorted(objects) for kind, objects in exported.items()} == {
        "meanings": ["statuses"],
        "infoobjects": ["customer"],
        "libraries": ["notes"],
        "sources": ["order_file"],
        "stores": ["customers", "orders"],
        "transformations": ["to_orders"],
        "loads": ["load_orders"],
    }


def test_code_is_a_literal_block_even_with_trailing_blanks_and_tabs(shop, apply):
    apply(shop.replace("text.upper()", "text.upper() \t# loud  "))
    assert "notes: |\n    def shout(text):\n        return text.upper() \t# loud  \n" in export_objects(
        ["notes"]
    )


def test_an_unknown_name_is_refused_with_the_nearest(shop):
    with pytest.raises(LoadlightError, match='Did you mean "load_orders"'):
        export_objects(["load_order"])


TEXTS = st.text(
    st.sampled_from(" \t\n\r#:-'\"\\<(,|{a0é\x85\xa0\u2028\ufeff😀")
    | st.characters(codec="utf-8", min_codepoint=1)
)


@settings(max_examples=150)
@given(key=TEXTS, text=TEXTS)
def test_any_text_is_read_back_as_it_was_written(key, text):
    root, findings = parse(
        as_yaml({"outer": {key: text}}) + "\n" + as_yaml({"list": [{"low": text, "high": ""}]})
    )
    assert not findings
    assert root.value["outer"].value[key].value == text
    assert root.value["list"].value[0].value["low"].value == text
