import os
from textwrap import dedent

from django.core.files.uploadedfile import SimpleUploadedFile

from etlapp.loads.models import BackgroundTask, LoadRequest
from etlapp.modeling.models import Definition


def rows(table, *names):
    return [(row["record"], row["change"], *(row["values"][n] for n in names)) for row in table["rows"]]


def test_each_rule_shows_its_value_for_a_sample_that_is_taken_once(ada, live):
    assert ada.values() == {
        "document": "0100000042 > 100000042",
        "kind": "A > A",
        "amount": "10.05, JPY > 1,005.000",
        "currency": "JPY > JPY",
    }
    live.write("bills.csv", "BELNR,KIND,AMOUNT,WAERS\n1,<,x,EUR\n7,<,1.00,EUR\n")
    assert ada.values(record=2)["amount"] == "20.00, EUR > 20.000"
    assert ada.values(record=0)["document"] == "0100000044 > 100000044"

    assert "A > A-x B > B-x A > A-x" in ada.typed("kind", formula="KIND & '-x'")
    assert "Rejected" in ada.typed("kind", formula="BELNR")
    assert "Rejected" not in ada.typed("kind", formula="BELNR", target_type="char(10)")
    assert "Record skipped B > B" in ada.typed("kind", formula="IF(KIND = 'A', SKIP_RECORD(), KIND)")
    assert 'Did you mean "KIND"' in ada.typed("kind", formula="KIN")
    assert BackgroundTask.objects.count() == 1
    assert not Definition.objects.filter(has_draft=True).exists()

    assert "&lt;" in ada.post("sample", "post", values=1, refresh=1)
    assert ada.values()["document"] == "7 > 7"  # The record that does not convert is passed over.


def test_routines_give_their_values_from_a_worker_and_rules_see_the_start_routines_rows(ada, live):
    meaning = {"type": "routine", "routine": "def meaning(value, ctx):\n    return value.lower() * 2\n"}
    live.apply({"meanings": {"twice": meaning}})
    start = "def start_routine(source_package, ctx):\n    return source_package[1:].assign(WAERS='JPY')\n"
    ada.edit(start_routine=start)
    pid = "import os\ndef rule(source_fields, ctx):\n    return os.getpid()\n"
    ada.rule(document={"routine": pid}, currency="NO_SUCH", kind="MEANING(KIND, twice)")
    values = ada.values()
    assert values["amount"] == "20.00, JPY > 2,000.000"
    assert values["kind"] == "B > bb"
    assert int(values["document"]) != os.getpid()
    assert values["currency"] == "Invalid rule"

    failing = "def rule(source_fields, ctx):\n    return {'A': 'ok'}[source_fields.KIND]\n"
    shown = ada.typed("kind", "routine", routine=failing)
    assert "B > Stops the package Routine for field kind, line 2: KeyError" in shown
    assert shown.endswith("A > ok")
    assert "Line 1" in ada.typed("kind", "routine", routine="def rule(")


def test_a_source_without_a_file_takes_its_last_request_or_an_upload(ada, live):
    (live.folder / "bills.csv").unlink()
    assert "Upload one" in ada.post("sample", "post", values=1)
    live.run("load_bills", "BELNR,KIND,AMOUNT,WAERS\n5,A,1.00,EUR\n")
    assert ada.values()["document"] == "5 > 5"
    upload = SimpleUploadedFile("b.csv", b"BELNR;KIND;AMOUNT;WAERS\n6;A;1.234,50;EUR\n")
    assert ada.values(file=upload)["amount"] == "1,234.50, EUR > 1,234.500"
    assert ada.values(refresh=1)["document"] == "6 > 6"
    assert "All 1 record of b.csv" in ada.text(ada.post("simulate", "post"))


def test_unsaved_code_runs_on_the_sample_and_shows_what_it_changed(ada):
    ada.rule(currency="NO_SUCH")  # It comes after the start routine.
    code = """
        def start_routine(source_package, ctx):
            print("seen", len(source_package), ctx.simulation)
            ctx.monitor.warning("Odd {BELNR}", records=source_package[:1])
            source_package.loc[0, "KIND"] = "Z"
            return pd.concat([source_package.drop(index=1), source_package[2:]])
    """
    page = ada.trial("start_routine", dedent(code).lstrip())
    assert rows(ada.result["step"]["package"], "KIND") == [
        (1, "changed", "Z"),
        (2, "removed", "B"),
        (3, "", "A"),
        (3, "added", "A"),
    ]
    assert "<del>A</del> <ins>Z</ins>" in page
    assert "seen 3 True" in page
    assert [(m["text"], m["code_line"]) for m in ada.result["messages"]] == [("Odd 0100000042", 3)]

    page = ada.trial("rule", "def rule(source_fields, ctx):\n    return 1 / 0\n", query="?field=kind")
    assert 'data-problem-of="id_code" data-line="2" data-type="error"' in page
    assert "Not run" in ada.trial("end_routine", "SELECT * FROM result_package", "sql")
    assert 'data-line="1"' in ada.trial("start_routine", "def start_routine(")
    assert not LoadRequest.objects.exists()


def test_end_field_and_expert_routines_run_on_the_sample(ada):
    ada.trial(
        "end_routine", "SELECT * REPLACE (amount * 2 AS amount) FROM result_package WHERE kind = 'B'", "sql"
    )
    assert rows(ada.result["step"]["package"], "amount") == [
        (1, "removed", "1005.000"),
        (2, "changed", "40.000"),
        (3, "removed", "0.010"),
    ]
    code = "def rule(source_fields, ctx):\n    if source_fields.KIND != 'B':\n        return 'a'\n"
    code += "    raise SkipRecord\n"
    ada.trial("rule", code, query="?field=kind")
    assert rows(ada.result["step"]["package"], "KIND", "→ kind") == [
        (1, "changed", "A", "a"),
        (2, "removed", "B", ""),
        (3, "changed", "A", "a"),
    ]
    sql = "SELECT RECORD, BELNR document, KIND kind, AMOUNT amount, WAERS currency FROM source_package"
    ada.edit(rules={}, expert_routine={"sql": sql})
    ada.trial("expert_routine", f"{sql} WHERE KIND = 'B'", "sql")
    assert rows(ada.result["step"]["input"], "KIND") == [
        (1, "removed", "A"),
        (2, "", "B"),
        (3, "removed", "A"),
    ]
    assert rows(ada.result["step"]["package"], "document") == [(2, "", "0100000043")]


def test_both_sides_of_an_infosource_have_sample_values(ada, live):
    live.apply(
        {
            "infosources": {"middle": {"fields": {"number": "char(10)"}}},
            "transformations": {
                "first": {"source": "bills", "target": "middle", "rules": {"number": "ALPHA_OUT(BELNR)"}},
                "second": {"source": "middle", "target": "ledger", "rules": {"document": "number & 'x'"}},
            },
        }
    )
    assert ada.values("second") == {"document": "100000042 > 100000042x"}
    ada.trial("end_routine", "SELECT * FROM result_package LIMIT 1", "sql", name="first")
    assert ada.result["step"]["removed"] == 2
