import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.definitions.conversions import Meaning
from etlcore.formulas.language import terms
from etlcore.formulas.language.entries import Call, Group
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.result import natural_type
from etlcore.formulas.language.scope import field_of
from etlcore.formulas.language.syntax import FormulaError, Node
from etlcore.formulas.language.terms import TEXT, Term, char, width
from etlcore.formulas.lookups import joins, meanings
from etlcore.formulas.lookups.joins import LookupStore

GROUP = Group("Lookups and meanings", "Lookup")


def _store(call: Call, place: Node) -> LookupStore:
    if place.kind != "name" or not place.attribute:
        raise FormulaError.at(
            place, f"{call.node.value} first names a store and its field, as in customers.NAME."
        )
    return LookupStore.named(place.value, place, call.scope)


@GROUP.define(
    "LOOKUP(store.field: name, key: any...)",
    "A field of the store's row with that key, given in the order of the store's key. A time-dependent store "
    "is read as of today.",
    "LOOKUP(cost_centers.REGION, '4711')",
    "EU",
)
def lookup(call: Call, place: Node, *keys: Term) -> Term:
    return joins.lookup(place, call.scope, _store(call, place), place.attribute, keys)


@GROUP.define(
    "LOOKUP_AT(store.field: name, date: date, key: any?...)",
    "A field of the row of a time-dependent store that is valid on the date. The key leaves out the "
    "store's dates.",
    "LOOKUP_AT(managers.NAME, '2023-06-30', '4711')",
    "Okafor",
)
def lookup_at(call: Call, place: Node, day: Term, *keys: Term) -> Term:
    store = _store(call, place)
    if not store.bounds:
        raise FormulaError.at(
            place,
            f'{store.structure.name} is not time-dependent. Set its "valid_from", or use LOOKUP.',
        )
    return joins.lookup(place, call.scope, store, place.attribute, keys, day)


@GROUP.define(
    "MEANING(x: any, meaning: name?, language: text?)",
    "The meaningful value of a code, or the code in brackets if it has none. Blank stays blank. The "
    "meaning is that of the field unless named.",
    "MEANING('AA', airlines)",
    "American Airlines",
    rule_type="Meaning",
)
def meaning(call: Call, value: Term, named: Node | None = None, language: Term | None = None) -> Term:
    name = call.scope.named("meanings", _meaning_name(value, named), named or value.node)
    spec = call.scope.flow.meanings[name]
    if language and spec.type != "domain":
        raise language.refuse(f"Only a domain has texts by language, and {name} is of type {spec.type}.")
    code = value.then(char(width(value.type)), as_text) if value.type == terms.DATE else terms.written(value)
    code_type = TEXT if value.is_fraction else natural_type(value, call.scope.target)

    def run(frame: Frame) -> pa.Array:
        codes = code.run(frame)
        languages = language.run(frame) if language else None
        if spec.type == "routine":
            codes = pc.if_else(frame.is_live, codes, "")
        found = meanings.meanings_of(frame.context, name, codes, code_type, languages)
        frame.note_lookups()
        return meanings.bracketed(codes, found, value.type.empty or "")

    longest, code_width = _longest_text(call, spec), width(code.type)
    return Term(
        char(max(longest, code_width + len("()")) if longest and code_width else None), run, call.node
    )


def _meaning_name(value: Term, named: Node | None) -> str:
    if named is None and value.field and value.field.meaning:
        return value.field.meaning
    if named is None:
        raise value.refuse(
            'This has no meaning of its own. Set the field\'s "meaning", or write MEANING(x, name).'
        )
    if named.kind not in ("name", "text") or named.attribute:
        raise FormulaError.at(named, "The name of a meaning must stand here.")
    return named.value


def _longest_text(call: Call, spec: Meaning) -> int | None:
    if spec.type == "routine":
        return None
    if spec.type == "sid":
        structure = LookupStore.named(spec.store, call.node, call.scope).structure
        field_of(structure, spec.sid_field, call.node)
        return width(field_of(structure, spec.value_field, call.node).type)
    entries = [[entry] if isinstance(entry, str) else entry.values() for entry in spec.values.values()]
    return max([1, *(len(text) for texts in entries for text in texts)])
