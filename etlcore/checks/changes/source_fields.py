"""Whether the same records would now arrive with other values."""

import re
from collections.abc import Iterator
from contextlib import suppress

from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import column_of, earlier_names
from etlcore.fields import Field, FieldType, Structure
from etlcore.sources.files.formats.fixed.positions import span_of
from etlcore.sources.files.formats.headers import column_names, folded
from etlcore.sources.files.spec import FileSource, file_source
from etlcore.staging.notation.dates import CENTURY_START
from etlcore.stores.checks import loss_in_retyping

_READABLE = re.compile(r"[-+.,/: ]*\d[-+.,/: \d]*")  # Any other cell was rejected, and so never written.
_DAYS = ("date", "timestamp")


class SourceFields:
    """The fields that one transformation reads, then and now."""

    def __init__(self, then: Flow, old: Structure, now: Flow, new: Structure) -> None:
        self.then, self.now, self.old, self.new = then, now, old, new
        self.earlier = earlier_names(old, new)
        present = {was: name for name, was in self.earlier.items()}
        self.renamed = {was: name for was, name in present.items() if was != name}
        # Folded. A field that is gone must not pass for a new one of its name.
        self.names = {was.casefold(): present.get(was, f"\0{was}").casefold() for was in old.names}
        self.never_had = {name for name in new.names if name not in self.earlier}

    def pair(self, name: str) -> tuple[Field, Field] | None:
        """Then and now, by its present name."""
        return (self.old[self.earlier[name]], self.new[name]) if name in self.earlier else None

    def changes(self, name: str) -> Iterator[str]:
        if not (pair := self.pair(name)):
            return
        old, new = pair
        title = f'The field {name} of "{self.new.name}"'
        was_rounded = old.round and self.old.name in self.then.sources and old.type.scale != new.type.scale
        if was_rounded or not is_widening(old.type, new.type):
            yield f"{title} has changed from {old.type} to {new.type}"
        if _has_moved(old, new):
            yield f"{title} is read from another column"
        then, now = file_source(self.then, self.old.name), file_source(self.now, self.new.name)
        if then and now and _has_other_notation(then, old, now, new):
            yield f"{title} is read in another notation"

    def is_read_otherwise(self, name: str) -> bool:
        """For a field that it had then too."""
        old, new = self.old[self.earlier[name]], self.new[name]
        then, now = file_source(self.then, self.old.name), file_source(self.now, self.new.name)
        return _has_moved(old, new) or bool(then and now and _has_other_notation(then, old, now, new))

    def changes_of_record_modes(self) -> Iterator[str]:
        was = self.then.record_mode_of(self.old.name).casefold()
        field = self.new.find(self.now.record_mode_of(self.new.name))
        deltas = self.then.delta_of(self.old.name), self.now.delta_of(self.new.name)
        is_new = not was and field is not None and field.name in self.never_had
        has_other_field = self.names.get(was, "") != (field.name.casefold() if field else "") and not is_new
        if has_other_field or len({delta.image for delta in deltas if delta}) > 1:
            yield f'The records of "{self.new.name}" get other record modes'


def is_widening(old: FieldType, new: FieldType) -> bool:
    return not loss_in_retyping(old, new) or (old.kind, new.kind) == ("int", "dec")


def is_respelled(old: FieldType, new: FieldType) -> bool:
    """Whether the same value is another text, as 0042 and 000042 or 1.50 and 1.500."""
    if old.kind == new.kind == "numc":
        return old.length != new.length
    return old.scale != new.scale or (old.kind, new.kind) == _DAYS


def respelled_fields(then: Flow, now: Flow, store: str) -> Iterator[tuple[Field, Field]]:
    if store in then.stores and store in now.stores:
        pairs = ((then.structure(store).find(field.name), field) for field in now.structure(store))
        yield from ((old, new) for old, new in pairs if old and is_respelled(old.type, new.type))


def _has_moved(old: Field, new: Field) -> bool:
    if old.position and new.position:
        with suppress(ValueError):
            was, now = span_of(old.position), span_of(new.position)
            return now.start > was.start or now.stop < was.stop  # A value that stuck out held its request.
    if old.name.casefold() != new.name.casefold() or column_of(old) == column_of(new):
        return False
    return {*map(folded, column_names(old))}.isdisjoint(map(folded, column_names(new)))


def _has_other_notation(then: FileSource, old: Field, now: FileSource, new: Field) -> bool:
    """A notation that is left open is found in each file, so stating it is no change."""
    emptied = {*old.empty_values} ^ {*new.empty_values}
    if old.type.kind not in ("char", "text") and any(map(_READABLE.fullmatch, emptied)):
        return True
    if old.type.is_number:
        has_points = then.separator == "," or then.path.lower().endswith((".json", ".jsonl", ".parquet"))
        decimal = old.decimal or then.decimal or ("." if has_points else None)
        return _differ(decimal, new.decimal or now.decimal) or _differ(then.negative, now.negative)
    if old.type.kind not in _DAYS:
        return False
    was, pattern = (
        (field.date_format or file.date_format).upper() for field, file in ((old, then), (new, now))
    )
    was = was or ("DD.MM" if pattern.startswith("MM.") else "")  # Dates with dots have the day first.
    centuries = {field.century_start or CENTURY_START for field in (old, new)}
    return _differ(_order(was), _order(pattern)) or len(centuries) > 1


def _order(pattern: str) -> str:
    return "".join(dict.fromkeys(re.findall("[DMY]", pattern)))


def _differ(old: str | None, new: str | None) -> bool:
    return bool(old and new and old != new)
