"""The four ways from a code to its meaningful value. Each gives null for a code that has none."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.definitions.conversions import Meaning
from etlcore.fields import FieldType
from etlcore.following.asked import ANYONE, Asked
from etlcore.formulas.context import Context
from etlcore.formulas.lookups.matching import MISS, find_rows, take_found
from etlcore.rounding import cast_unrounded


def bracketed(codes: pa.Array, meanings: pa.Array, empty: str) -> pa.Array:
    if not meanings.null_count:
        return meanings
    is_unknown = meanings.is_null()
    unknown = codes.filter(is_unknown)
    is_blank = pc.or_(pc.equal(pc.ascii_trim(unknown, " "), ""), pc.equal(unknown, empty))
    kept = pc.if_else(is_blank, "", pc.binary_join_element_wise("(", unknown, ")", ""))
    return pc.replace_with_mask(meanings, is_unknown, kept)


def meanings_of(
    context: Context, name: str, codes: pa.Array, code_type: FieldType, languages: pa.Array | None
) -> pa.Array:
    meaning = context.flow.meanings[name]
    if meaning.type == "sid":
        return _resolved(context, meaning, codes)
    if meaning.type == "routine":
        texts = by_routine(context, ("meanings", name, "routine"), meaning.routine, "meaning", codes)
        return pc.if_else(pc.equal(texts, ""), None, texts)
    return _listed(context, meaning, codes, code_type, languages)


def by_routine(
    context: Context, path: tuple[str, ...], code: str, function: str, values: pa.Array
) -> pa.Array:
    """The routine sees each distinct value once, and no blank."""
    distinct = pc.unique(values)
    distinct = distinct.filter(pc.not_equal(distinct, ""))
    results, asked = (
        context.call_value_routine(path, code, function, distinct) if len(distinct) else (distinct, ())
    )
    indices = pc.index_in(values, distinct)
    context.asked += (each.shared(np.asarray(indices.fill_null(ANYONE), np.int64)) for each in asked)
    return pc.if_else(pc.equal(values, ""), "", results.cast(pa.string()).take(indices))


def _listed(
    context: Context, meaning: Meaning, codes: pa.Array, code_type: FieldType, languages: pa.Array | None
) -> pa.Array:
    listed = _as_the_field_holds_them(list(meaning.values), code_type)
    rows = pc.index_in(codes, listed)
    if not (unpadded := pc.ascii_rtrim(listed, " ")).equals(listed):
        rows = pc.coalesce(rows, pc.index_in(codes, unpadded))
    entries = list(meaning.values.values())
    if translated := {language for entry in entries if not isinstance(entry, str) for language in entry}:
        wanted = [] if languages is None else pc.unique(languages).to_pylist()
        context.reference.languages.note({*translated, *wanted, meaning.language})

    def texts_in(language: str) -> list[str | None]:
        wanted = (language, meaning.language)
        return [
            entry if isinstance(entry, str) else _translation(context, entry, wanted) for entry in entries
        ]

    if languages is None:
        return pa.array(texts_in(meaning.language), pa.string()).take(rows)
    encoded = languages.dictionary_encode()
    texts = [text for language in encoded.dictionary.to_pylist() for text in texts_in(language)]
    return pa.array(texts, pa.string()).take(pc.add(pc.multiply(encoded.indices, len(entries)), rows))


def _as_the_field_holds_them(codes: list[str], code_type: FieldType) -> pa.Array:
    """So that the entry 10 serves the numc value 010."""
    listed = pa.array(codes, pa.string())
    if code_type.kind in ("char", "text"):
        return listed
    typed, unfit = cast_unrounded(listed, code_type)
    return pc.if_else(np.isin(np.arange(len(codes)), unfit), None, as_text(typed))


def _translation(context: Context, texts: dict[str, str], languages: tuple[str, ...]) -> str | None:
    iso = context.reference.languages.iso
    by_language = {iso(language): text for language, text in texts.items()}
    return next((by_language[iso(language)] for language in languages if iso(language) in by_language), None)


def _resolved(context: Context, meaning: Meaning, codes: pa.Array) -> pa.Array:
    structure = context.flow.structure(meaning.store)
    sid_field, value_field = structure[meaning.sid_field], structure[meaning.value_field]
    sids, unfit = cast_unrounded(codes, sid_field.type)
    table = context.candidates(meaning.store, [value_field.name], pa.table({sid_field.name: sids}))
    rows = find_rows([sids], [table[sid_field.name]])
    rows[unfit] = MISS
    context.asked += Asked.by_rows(meaning.store, [value_field.name], {sid_field.name: sids}).with_unfit(
        unfit
    )
    return pc.if_else(
        pc.or_(rows == MISS, pc.equal(codes, "")), None, as_text(take_found(table[value_field.name], rows))
    )
