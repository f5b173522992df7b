import threading
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import psutil
import pytest

from etlcore.checks.flow import check_flow
from etlcore.checks.needs import needs
from etlcore.databases.connections import Database
from etlcore.definitions.flow import Reference
from etlcore.messages import AbortError, MessageError
from etlcore.routines.catalog import TEMPLATES
from etlcore.sources.generic_delta import GenericPointer
from tests.sources.python.reading import Reading, flow_of
from tests.support.programs import wait_until

ID = {"ID": "int"}


def failure_of(extraction):
    with pytest.raises(MessageError) as raised:
        extraction.rows()
    return raised.value


def test_dicts_and_frames_arrive_exactly_and_in_order_and_a_misfit_is_rejected_alone():
    code = """
        from datetime import datetime, timedelta, timezone
        def extract(ctx):
            record = {"ID": 9007199254740993, "code": "0042", "AMOUNT": Decimal("12345678901234567.895")}
            yield record
            record.update(ID=None, code="NA", AMOUNT=0.1 + 0.2, Day=date(9999, 12, 31), ignored=object())
            yield record
            yield [{"ID": "12x"}, {"ID": 4, "CODE": ["a"]}, {"ID": 5, "AT": datetime(2024, 3, 2, 1, tzinfo=timezone(timedelta(hours=2)))}]
            yield pd.DataFrame()
            yield pd.DataFrame({"ID": [6, 2.0**60, 8], "CODE": [" a ", "b", "too long"], "AMOUNT": 1.005, "DAY": "20240302", "AT": None})
    """  # noqa: E501
    fields = {"ID": "int", "CODE": "char(6)", "AMOUNT": "dec(25,2)", "DAY": "date", "AT": "timestamp"}
    extraction = Reading(flow_of(code, fields), load={"package_size": 3})
    assert extraction.rows() == [
        (9007199254740993, "0042", Decimal("12345678901234567.90"), None, None),
        (None, "NA", Decimal("0.30"), date(9999, 12, 31), None),
        (5, "", None, None, datetime(2024, 3, 1, 23, tzinfo=UTC)),
        (6, " a", Decimal("1.01"), date(2024, 3, 2), None),
    ]
    assert [package.num_rows for package in extraction.packages] == [3, 3, 2]
    causes = ['"12x"', "is no text, number", "too large to be exact", '"too long"']
    causes.insert(1, "2 values, with a total difference of 0.010. For example: 12345678901234567.895 becomes")
    causes.insert(2, "Read without trailing blanks: 1 value.")
    assert [cause in text for cause, text in zip(causes, extraction.texts, strict=True)] == [True] * 6


def test_it_is_set_up_once_and_told_its_order():
    code = """
        import shop
        print("set up")
        def present(ctx):
            return 1100
        def extract(ctx):
            line = ctx.selections["TOLD"][0]
            told = ctx.source, ctx.update_mode, ctx.fields, ctx.package_size, ctx.delta_from, ctx.delta_to
            yield {"TOLD": repr(told)}
            yield {"TOLD": f"{line.sign} {line['option']} {line.low} {shop.NAME} {ctx.request} {ctx.datapakid}"}
            ctx.monitor.warning("Late {ID}", id="ZEX", number=7, records=[{"ID": 3}])
    """  # noqa: E501
    flow = flow_of(code, {"TOLD": "text"}, {"shop": "NAME = 'north'"}, delta={"type": "number", "lower": 10})
    load = {"package_size": 1, "filter": {"told": [{"sign": "E", "low": "x"}]}}
    pointer = GenericPointer(type="number", value="1000", label="1000")
    extraction = Reading(flow, "delta", load, pointers=[pointer], request=12)
    assert extraction.rows() == [("('feed', 'delta', ['TOLD'], 1, 990, 1100)",), ("E EQ x north 12 2",)]
    assert extraction.scope.pointer.value == "1100"
    assert extraction.texts == ["Late 3", "The extractor printed:\nset up"]
    assert extraction.log.kept[0].kind == ("W", "ZEX", 7)
    assert needs(flow, Reference("sources", "feed")) == {Reference("libraries", "shop")}


def test_without_present_an_init_goes_by_the_clock():
    code = "def extract(ctx):\n    yield {'AFTER': ctx.delta_from, 'UP_TO': ctx.delta_to}"
    flow = flow_of(
        code, {"AFTER": "timestamp", "UP_TO": "timestamp"}, delta={"type": "timestamp", "upper": 120}
    )
    before = datetime.now(UTC)
    [(after, up_to)] = Reading(flow, "init").rows()
    assert after is None
    assert before <= up_to + timedelta(seconds=120) <= datetime.now(UTC)


def test_an_endless_generator_runs_only_as_far_as_it_is_read_and_then_cleans_up(tmp_path):
    code = f"""
        import itertools, pathlib
        def extract(ctx):
            try:
                for number in itertools.count(1):
                    yield {{"ID": number}}
            finally:
                pathlib.Path({str(tmp_path / "reached")!r}).write_text(str(number))
    """
    batches = Reading(flow_of(code, ID), load={"package_size": 7}).batches()
    assert [next(batches).num_rows, next(batches).num_rows] == [7, 7]
    batches.close()
    assert (tmp_path / "reached").read_text() == "14"


def test_the_deadline_is_for_each_package_and_names_the_line():
    code = """
        import time
        def extract(ctx):
            for number in range(4):
                time.sleep(0.3)
                yield {"ID": number}
            while True: yield pd.DataFrame()
    """
    batches = Reading(flow_of(code, ID), load={"package_size": 1, "routine_seconds": 1}).batches()
    assert sum(next(batches).num_rows for _ in range(4)) == 4
    with pytest.raises(MessageError, match=r"Extractor of feed.*stopped after 1 s"):
        next(batches)


def test_a_kill_from_another_thread_ends_its_process(tmp_path):
    code = f"""
        import os, pathlib, time
        def extract(ctx):
            pathlib.Path({str(tmp_path)!r}, str(os.getpid())).touch()
            time.sleep(600)
            yield {{"ID": 1}}
    """
    extraction = Reading(flow_of(code, ID))
    started = lambda: list(tmp_path.iterdir())  # noqa: E731
    killer = threading.Thread(
        target=lambda: wait_until(started, "the extractor") and extraction.reader.kill()
    )
    killer.start()
    assert "It was stopped" in str(failure_of(extraction))
    killer.join()
    assert not psutil.pid_exists(int(started()[0].name))


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("yield {'ID': 1, 'NAME': ''}\n    1 / 0", "Extractor of feed, line 3: ZeroDivisionError"),
        ("yield {'ID': 1, 'NAMES': 'a'}", 'No record has the column "NAME". Did you mean "NAMES"?'),
        ("yield pd.DataFrame({'ID': [1]})", 'A DataFrame lacks the column "NAME"'),
        ("yield (1, 'a')", "It yielded a value of type tuple"),
        ("ctx.monitor.error('No token')\n    yield {'ID': 1, 'NAME': ''}", "It sent an error"),
        ("raise Abort('Closed today')", "Closed today"),
    ],
)
def test_a_fault_ends_the_extraction_with_its_cause(body, said):
    error = failure_of(Reading(flow_of(f"def extract(ctx):\n    {body}", ID | {"NAME": "text"})))
    assert said in str(error)
    assert isinstance(error, AbortError) == ("Abort" in body)


def test_deletions_may_carry_only_their_key():
    code = "def extract(ctx):\n    yield {'ID': 1, 'Operation': 'D'}"
    fields = ID | {"NAME": "text", "OP": {"type": "char(1)", "column": "operation"}}
    assert Reading(flow_of(code, fields, record_mode="op")).rows() == [(1, "", "D")]


def test_the_connection_streams_exact_values_and_its_password_stays_out_of_all_that_is_said(postgres):
    code = """
        from sqlalchemy import text
        def extract(ctx):
            password = ctx.connection.engine.url.password
            print("logged in with", password, ctx.connection.engine.url.render_as_string(False))
            ctx.monitor.info(f"using {password}")
            yield pd.read_sql("SELECT 12345678901234567.89 AS amount", ctx.connection)
            yield from ctx.connection.execute(text("SELECT 1 / (50000 - n) AS amount FROM generate_series(1, 50000) n"))
    """  # noqa: E501
    url = postgres.new_database().replace("@", ":open%20sesame@")
    flow = flow_of(code, {"AMOUNT": "dec(20,2)"}, connection="erp")
    extraction = Reading(flow, load={"package_size": 5}, database=Database("erp", url))
    batches = extraction.batches()
    assert next(batches)["AMOUNT"].to_pylist() == ["12345678901234567.89"]
    assert next(batches).num_rows == 4  # A buffered result would have met the division by zero by now.
    batches.close()
    assert extraction.texts[0] == "using ***"
    assert "logged in with ***" in extraction.texts[1]
    assert "sesame" not in extraction.texts[1]

    code = "def extract(ctx):\n    raise ValueError(ctx.connection.engine.url.password)"
    failing = Reading(flow_of(code, ID, connection="erp"), database=Database("erp", url))
    assert "ValueError: ***" in str(failure_of(failing))


@pytest.mark.parametrize(
    ("code", "settings", "said"),
    [
        ("def extract(ctx):\n    yield (", {}, "not valid Python"),
        ("def fetch(ctx):\n    yield {}", {}, 'must define the function "def extract(ctx)"'),
        ("def extract():\n    yield {}", {}, "takes one parameter"),
        ("def extract(ctx):\n    pass", {}, "delivers nothing"),
        ("def extract(ctx):\n    yield ctx.delta_form", {}, 'Did you mean "delta_from"?'),
        ("def extract(ctx):\n    yield ctx.connection", {}, 'has no "connection"'),
        ("import shopp\ndef extract(ctx):\n    yield {}", {}, "neither a library nor an installed module"),
        ("def extract(ctx):\n    yield {}", {"delta": {"type": "number"}}, 'needs "def present(ctx)"'),
    ],
)
def test_activation_refuses_code_that_cannot_work(code, settings, said):
    [problem] = check_flow(flow_of(code, ID, **settings))
    assert problem.path == ("sources", "feed", "extractor")
    assert said in problem.text


def test_the_template_passes_its_checks():
    assert check_flow(flow_of(TEMPLATES["extract"], ID | {"NAME": "text"})) == []
