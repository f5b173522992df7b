import pytest


def sent(bench):
    return [(*message.kind, message.text, message.record) for message in bench.log.kept]


def test_each_row_gets_a_message_filled_from_its_fields(bench):
    bench.start(
        'ctx.monitor.warning("{ID}: {amount} on {day} {braces}", id="FI", number="007", records=df[1:])'
    )
    assert sent(bench) == [
        ("W", "FI", 7, "002: -2.50 on 2024-02-29 {braces}", 2),
        ("W", "FI", 7, "003:  on  {braces}", 3),
    ]
    assert (bench.log.kept[0].routine, bench.log.kept[0].code_line) == ("transformations/t/start_routine", 2)
    assert not bench.log.rejections


def test_no_rows_give_no_message(bench):
    bench.start('ctx.monitor.error("Bad", records=df[:0])')
    assert (bench.log.kept, bench.log.has_error_on_no_record) == ([], False)


def test_an_error_without_records_is_on_no_record(bench):
    bench.start('ctx.monitor.error("Bad")')
    assert (sent(bench), bench.log.has_error_on_no_record) == ([("E", "ZZZ", 1, "Bad", None)], True)


@pytest.mark.parametrize(
    "records",
    ["df.iloc[1]", "list(df.itertuples())[1]", "df.to_dict('records')[1:2]", "df.RECORD[1:2]", "[2]"],
)
def test_a_record_may_be_given_in_any_usual_form(bench, records):
    bench.start(f'ctx.monitor.error("Bad", records={records})')
    assert list(bench.log.rejections) == [2]


def test_a_field_routines_message_is_about_its_record_and_may_name_any_field(bench):
    bench.rule('if row.division != "10": ctx.monitor.error("Division {division} in {id}")')
    assert sent(bench) == [("E", "ZZZ", 1, "Division 20 in 002", 2)]


def test_a_flood_is_counted_exactly_and_rejects_every_record(bench):
    bench.rows = bench.rows * 1000
    bench.start(
        """
        for _ in range(2):
            ctx.monitor.error("Bad {RECORD}", records=df)
            ctx.monitor.info("Seen", number=2, records=df)
        """
    )
    assert bench.log.counts == {("E", "ZZZ", 1): 6000, ("I", "ZZZ", 2): 6000}
    assert len(bench.log.kept) == 2000
    assert {record: each.text for record, each in bench.log.rejections.items()} == {
        n: f"Bad {n}" for n in range(1, 3001)
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("id='X' * 21", "line 2: A message's id is text of 1 to 20 characters"),
        ("id=5", "A message's id"),
        ("number=0", "from 1 to 999, not 0"),
        ("number=1000", "from 1 to 999"),
        ("number=1.5", "from 1 to 999"),
        ("records=df.id == '001'", "records=package[mask]"),
        ("records=df.assign(RECORD=9)", "RECORD 9, which is not in its package"),
    ],
)
def test_a_wrong_argument_is_refused(bench, arguments, expected):
    assert expected in bench.failure(f"ctx.monitor.info('Hello', {arguments})").text


def test_ids_made_from_values_are_refused_past_a_limit(bench):
    assert (
        "1,000 combinations" in bench.failure("for n in range(5000): ctx.monitor.info('Hi', id=f'N{n}')").text
    )
