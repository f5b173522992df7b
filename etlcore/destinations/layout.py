"""The columns of a destination's table or file. Importing this is quick."""

from dataclasses import replace

from etlcore.definitions.targets import Destination
from etlcore.fields import RECORDMODE, Field, FieldType, Structure

REQUEST_FIELD = "__request"


def written_structure(spec: Destination, structure: Structure) -> Structure:
    """The fields, then those that Loadlight fills. Each has its name out there as its `column`."""
    fields = [replace(field, column=field.column or field.name) for field in structure]
    if spec.record_mode_column:
        fields.append(Field(RECORDMODE, FieldType("char", 1), "Record mode", spec.record_mode_column))
    if spec.request_column:
        fields.append(Field(REQUEST_FIELD, FieldType("int"), "Request", spec.request_column))
    return replace(structure, fields=tuple(fields))
