import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import Failure
from etlcore.fields import RECORDMODE
from etlcore.formulas.language import operators, terms
from etlcore.formulas.language.entries import Call, Group
from etlcore.formulas.language.failures import SKIPPED_AS_ERROR
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.syntax import FormulaError
from etlcore.formulas.language.terms import BOOL, NOTHING, Term

GROUP = Group("Choices and records")


@GROUP.define(
    "IF(test: test, a: any, b: any)",
    "`a` where the test holds, else `b`. Only the branch that a record takes can reject it.",
    "IF(2 > 1, 'yes', 'no')",
    "yes",
)
def if_(call: Call, test: Term, then: Term, otherwise: Term) -> Term:
    return operators.choice(call.node, test, then, otherwise)


@GROUP.define(
    "IS_INITIAL(x: any)",
    "Whether `x` is empty: blank, zero, false or no date.",
    "IS_INITIAL('')",
    "true",
)
def is_initial(call: Call, value: Term) -> Term:
    if value.type.is_number:
        return call.giving(BOOL, lambda numbers: pa.array(numbers.is_zero), terms.to_number(value, ""))
    if value.type == BOOL:
        return call.giving(BOOL, pc.invert, terms.to_test(value, ""))
    if value.type.is_text:
        filler = "0" if value.type.empty else " "
        return call.giving(BOOL, lambda texts: pc.equal(pc.ascii_ltrim(texts, filler), ""), value)
    return call.giving(BOOL, pc.is_null, value)


@GROUP.define(
    "DELETE_FLAG()",
    "`D` for a deleted record, else blank; as the whole rule of a `bool`, true or false. A target with such "
    "a rule keeps a deleted row and flags it.",
    "DELETE_FLAG()",
    "",
    rule_type="Delete flag",
)
def delete_flag(call: Call) -> Term:
    if call.scope.is_conversion:
        raise FormulaError.at(call.node, "A conversion routine sees only VALUE. Use DELETE_FLAG() in a rule.")

    def is_deleted(frame: Frame) -> pa.Array:
        return pc.is_in(frame.column(RECORDMODE), pa.array(frame.context.deleting_modes))

    test = Term(BOOL, is_deleted, call.node)
    if call.node is call.scope.root and call.scope.target.type == BOOL:
        return test
    return test.then(terms.char(1), lambda deleted: pc.if_else(deleted, "D", ""))


@GROUP.define(
    "SKIP_RECORD()",
    "Drops the record, which counts as filtered.",
    "IF(AMOUNT = 0, SKIP_RECORD(), AMOUNT)",
    "10.05",
)
def skip_record(call: Call) -> Term:
    def run(frame: Frame) -> pa.Array:
        frame.skip()
        return pa.nulls(len(frame))

    return Term(NOTHING, run, call.node)


@GROUP.define(
    "SKIP_RECORD_AS_ERROR(text: any?)",
    "Rejects the record with this message.",
    "IF(AMOUNT < 0, SKIP_RECORD_AS_ERROR('Negative: ' & AMOUNT), AMOUNT)",
    "10.05",
)
def skip_record_as_error(call: Call, text: Term | None = None) -> Term:
    default = f"The rule for {call.scope.target.name} rejects this record."
    message = terms.written(call.or_default(text, default))

    def run(frame: Frame) -> pa.Array:
        texts = message.run(frame).to_pylist()
        frame.reject({row: Failure(SKIPPED_AS_ERROR, "", text or default) for row, text in enumerate(texts)})
        return pa.nulls(len(frame))

    return Term(NOTHING, run, call.node)


@GROUP.define(
    "ABORT_PACKAGE(text: any?)",
    "Stops the package with this message, and terminates the request.",
    "IF(CURRENCY = '', ABORT_PACKAGE('No currency'), CURRENCY)",
    "JPY",
)
def abort_package(call: Call, text: Term | None = None) -> Term:
    message = terms.written(
        call.or_default(text, f"The rule for {call.scope.target.name} aborts the package.")
    )

    def run(frame: Frame) -> pa.Array:
        frame.abort(message.run(frame))
        return pa.nulls(len(frame))

    return Term(NOTHING, run, call.node)
