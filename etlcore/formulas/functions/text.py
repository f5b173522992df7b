from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import TOO_LONG, Cast, quoted
from etlcore.fields import MAX_LENGTH
from etlcore.formulas.language import terms
from etlcore.formulas.language.entries import Call, Group
from etlcore.formulas.language.failures import BAD_ARGUMENT, RowError, map_distinct
from etlcore.formulas.language.terms import BOOL, TEXT, Term, char, width

GROUP = Group("Text")

_BEYOND_ANY_TEXT = 2**31


def _count(term: Term) -> int | None:
    """A length or an offset, if it is fixed."""
    if term.constant is not None and int(term.constant) < 0:
        raise term.refuse("A length or an offset cannot be negative.")
    return None if term.constant is None else min(int(term.constant), _BEYOND_ANY_TEXT)


def _part(call: Call, text: Term, counts: list[Term], bounds: Callable[..., tuple[int, int]]) -> Term:
    """The slice that `bounds` makes of the counts, the last of which is its length."""
    fixed = [_count(count) for count in counts]
    result = char(min((limit for limit in (fixed[-1], width(text.type)) if limit is not None), default=None))
    if None not in fixed:
        return call.giving(result, lambda texts: pc.utf8_slice_codeunits(texts, *bounds(*fixed)), text)

    def cut(value: str, *numbers: int) -> str:
        if min(numbers) < 0:
            reason = f"{call.node.value} of {quoted(value)} cannot take the negative count {min(numbers)}."
            raise RowError(BAD_ARGUMENT, value, f"{reason} Guard it with IF.")
        return value[slice(*bounds(*numbers))]

    return call.giving(result, lambda *columns: map_distinct(cut, pa.string(), *columns), text, *counts)


@GROUP.define("LEFT(length: whole, text: text)", "The first characters.", "LEFT(4, 'Loadlight')", "Load")
def left(call: Call, length: Term, text: Term) -> Term:
    return _part(call, text, [length], lambda count: (0, count))


@GROUP.define("RIGHT(length: whole, text: text)", "The last characters.", "RIGHT(5, 'Loadlight')", "light")
def right(call: Call, length: Term, text: Term) -> Term:
    return _part(call, text, [length], lambda count: (-count, _BEYOND_ANY_TEXT if count else 0))


@GROUP.define(
    "SUBSTRING(text: text, offset: whole, length: whole)",
    "The characters from the offset, which counts from 0. Fewer if the text ends before.",
    "SUBSTRING('Loadlight', 2, 3)",
    "adl",
)
def substring(call: Call, text: Term, offset: Term, length: Term) -> Term:
    return _part(call, text, [offset, length], lambda start, count: (start, start + count))


def _replaced(call: Call, old: Term, new: Term, text: Term, times: int) -> Term:
    def too_long(value: str) -> RowError:
        return RowError(
            TOO_LONG, value[:100], f"Replacing in {quoted(value)} gives over {MAX_LENGTH:,} characters."
        )

    def replace_one(before: str, after: str, value: str) -> str:
        if (
            before
            and times < 0
            and value.count(before) * (len(after) - len(before)) > max(MAX_LENGTH - len(value), 0)
        ):
            raise too_long(value)
        return value.replace(before, after, times) if before else value

    def replace_column(before: pa.Array, after: pa.Array, values: pa.Array) -> pa.Array | Cast:
        if old.constant and new.constant is not None:
            longest = pc.max(pc.binary_length(values)).as_py()
            if longest * len(new.constant) <= MAX_LENGTH:
                return pc.replace_substring(values, old.constant, new.constant, max_replacements=times)
        return map_distinct(replace_one, pa.string(), before, after, values)

    length, growth = width(text.type), width(new.type)
    result = char(length * growth if times < 0 else length + growth) if length and growth else TEXT
    return call.giving(result, replace_column, old, new, text)


@GROUP.define(
    "REPLACE_ALL(old: text, new: text, text: text)",
    "Replaces every occurrence. An empty `old` changes nothing.",
    "REPLACE_ALL('-', '/', 'a-b-c')",
    "a/b/c",
)
def replace_all(call: Call, old: Term, new: Term, text: Term) -> Term:
    return _replaced(call, old, new, text, -1)


@GROUP.define(
    "REPLACE_FIRST(old: text, new: text, text: text)",
    "Replaces the first occurrence.",
    "REPLACE_FIRST('-', '/', 'a-b-c')",
    "a/b-c",
)
def replace_first(call: Call, old: Term, new: Term, text: Term) -> Term:
    return _replaced(call, old, new, text, 1)


@GROUP.define("STR_LEN(text: text)", "The number of characters.", "STR_LEN('Größe')", "5")
def str_len(call: Call, text: Term) -> Term:
    return call.giving(terms.dec(10), pc.utf8_length, text)


@GROUP.define(
    "CONTAINS(text: text, part: text)",
    "Whether the part occurs in the text. Case counts.",
    "CONTAINS('Loadlight', 'dli')",
    "true",
)
def contains(call: Call, text: Term, part: Term) -> Term:
    if part.constant:
        return call.giving(BOOL, lambda texts: pc.match_substring(texts, part.constant), text)
    return call.giving(
        BOOL, lambda *columns: map_distinct(str.__contains__, pa.bool_(), *columns), text, part
    )


def _recased(
    texts: pa.Array, of_ascii: Callable[[pa.Array], pa.Array], of_any: Callable[[str], str]
) -> pa.Array:
    """Arrow maps letter by letter, which is wrong for ß and the final sigma."""
    is_other = pc.invert(pc.string_is_ascii(texts))
    if not is_other.true_count:
        return of_ascii(texts)
    others = map_distinct(of_any, pa.string(), texts.filter(is_other))
    return pc.replace_with_mask(of_ascii(texts), is_other, others.values)


@GROUP.define("TOUPPER(text: text)", "In capitals.", "TOUPPER('Köln')", "KÖLN")
def toupper(call: Call, text: Term) -> Term:
    return call.giving(char(width(text.type)), lambda texts: _recased(texts, pc.ascii_upper, str.upper), text)


@GROUP.define("TOLOWER(text: text)", "In small letters.", "TOLOWER('KÖLN')", "köln")
def tolower(call: Call, text: Term) -> Term:
    return call.giving(char(width(text.type)), lambda texts: _recased(texts, pc.ascii_lower, str.lower), text)


@GROUP.define(
    "CONDENSE(text: text)",
    "Drops blanks at both ends, and shortens each run of blanks to one.",
    "CONDENSE('  a   b ')",
    "a b",
)
def condense(call: Call, text: Term) -> Term:
    trimmed = text.then(text.type, lambda texts: pc.ascii_trim(texts, " "))
    return call.giving(
        char(width(text.type)), lambda texts: pc.replace_substring_regex(texts, "  +", " "), trimmed
    )


@GROUP.define("CONDENSE_NO_GAPS(text: text)", "Drops all blanks.", "CONDENSE_NO_GAPS(' a  b ')", "ab")
def condense_no_gaps(call: Call, text: Term) -> Term:
    return call.giving(char(width(text.type)), lambda texts: pc.replace_substring(texts, " ", ""), text)


@GROUP.define("L_TRIM(text: text)", "Drops leading blanks.", "L_TRIM('  a b')", "a b")
def l_trim(call: Call, text: Term) -> Term:
    return call.giving(char(width(text.type)), lambda texts: pc.ascii_ltrim(texts, " "), text)


@GROUP.define("R_TRIM(text: text)", "Drops trailing blanks.", "R_TRIM('a b  ')", "a b")
def r_trim(call: Call, text: Term) -> Term:
    return call.giving(char(width(text.type)), lambda texts: pc.ascii_rtrim(texts, " "), text)


@GROUP.define(
    "IS_INTEGER(x: any)",
    "Whether a text is digits with at most a sign before them, or a number is whole.",
    "IS_INTEGER('-0042')",
    "true",
)
def is_integer(call: Call, value: Term) -> Term:
    if value.type.is_number:
        return call.giving(
            BOOL, lambda numbers: pa.array(~numbers.needs_more_than(0)), terms.to_number(value, "")
        )
    text = terms.to_text(value, "IS_INTEGER")
    return call.giving(BOOL, lambda texts: pc.match_substring_regex(texts, r"^ *[+-]?[0-9]+ *$"), text)


@GROUP.define("TO_TEXT(x: any)", "Any value as text, as `&` writes it.", "TO_TEXT(1.50 * 3)", "4.50")
def to_text(call: Call, value: Term) -> Term:
    text = terms.written(value)
    return Term(char(width(text.type)), text.run, call.node)
