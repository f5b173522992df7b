"""A routine's mistakes are told in its author's terms."""

import pytest

from etlcore.messages import AbortError, MessageError


def test_an_exception_names_the_routines_line_and_no_engine_frame(bench):
    message = bench.failure("x = 1\nreturn df['amonut']")
    assert message.text == "Start routine, line 3: KeyError: 'amonut'. Did you mean \"amount\"?"
    assert (message.kind.type, message.routine, message.code_line) == (
        "E",
        "transformations/t/start_routine",
        3,
    )


def test_an_exception_in_a_library_names_its_line_and_its_caller(bench):
    bench.objects["libraries"] = {"rates": "def rate():\n    return int('x')\n"}
    message = bench.failure("import rates\nrates.rate()")
    assert message.text.startswith("Library rates, line 2: ValueError: invalid literal")
    assert message.text.endswith("Called from: Start routine, line 3.")
    assert (message.routine, message.code_line) == ("libraries/rates", 2)


def test_an_exception_in_the_global_part_names_it(bench):
    assert bench.failure("pass", global_part="\nnope").text.startswith("Global part, line 2: NameError")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("df.amount.iloc[0] * 1.19", 'write Decimal("1.19")'),
        ("df.nlargest(1, 'amount')", "use sort_values"),
        ("df.amount / 0", "divide(a, b"),
        ("df.amount.iloc[0] / 0", "DivisionByZero. divide(a, b"),
        ("df['division'][df.id == '001'] = 'A'", "line 2: This changes only a copy"),
        ("df['amount'].fillna(0, inplace=True)", "This changes only a copy"),
        ("df.amount.apply(lambda a: 1 if a > 0 else 0)", "pd.isna"),
        ("df[df.amount > 0 and df.id == '001']", "&, | and ~"),
        ("df[df.id > 1]", 'text such as "010"'),
        ("df.divison", 'Did you mean "division"?'),
        ("import sys; sys.exit()", "line 2: It called exit()"),
        ("raise SkipRecord", "only in a field routine"),
        ("input()", "EOFError"),
        ("start_routine(df, ctx)", "RecursionError"),
        ("raise ValueError('\\0\\ud800' + 'x' * 10**6)", "ValueError: \ufffd?xx"),
        ("return df.amount", "a value of type Series"),
        ("return df.to_dict()", "a value of type dict"),
        ("return df.drop(columns='day')", 'lacks the column "day"'),
        ("df['Amount'] = 1", 'the column "Amount", which given does not have. Did you mean "amount"?'),
        ("return pd.concat([df, df.day], axis=1)", 'the column "day" more than once'),
        ("return df.T", "lacks the columns"),
        ("df['RECORD'] += 1", "RECORD 4, which is not in its package"),
        ("df['RECORD'] = 1.5", "RECORD 1.5, which is not"),
        ("df['RECORD'] = 'one'", "RECORD one, which is not"),
    ],
)
def test_a_mistake_gives_a_message_that_helps(bench, code, expected):
    message = bench.failure(code)
    assert expected in message.text
    assert len(message.text) < 3000
    assert "etlcore" not in message.text


def test_an_expert_routine_must_return_its_result(bench):
    with pytest.raises(MessageError, match="Expert routine: It returned nothing"):
        bench.run("expert_routine", "def expert_routine(source_package, ctx): pass")


def test_abort_keeps_its_text_and_the_messages_sent_before(bench):
    with pytest.raises(AbortError) as raised:
        bench.start(
            """
            ctx.monitor.error("Error - Invalid Division", records=df[df.division != "10"])
            raise Abort("Wrong file")
            """
        )
    assert (raised.value.message.text, raised.value.message.code_line) == ("Wrong file", 3)
    assert [(each.text, each.record) for each in bench.log.kept] == [("Error - Invalid Division", 2)]


def test_abort_needs_no_text(bench):
    with pytest.raises(AbortError, match="Start routine, line 2: The routine aborted the request"):
        bench.start("raise Abort")
