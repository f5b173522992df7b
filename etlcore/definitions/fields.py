from typing import Annotated, Literal

from pydantic import AfterValidator

from etlcore.definitions.base import Names, Spec
from etlcore.fields import FieldType

TypeName = Annotated[str, AfterValidator(lambda text: str(FieldType.parse(text)))]

FILE_TRAITS = ("decimal", "date_format", "optional", "position", "other_columns")


class FieldTraits(Spec):
    shorthand = "type"

    type: TypeName | None = None
    label: str = ""
    column: str = ""
    currency: str = ""
    unit: str = ""
    conversion: str = ""
    meaning: str = ""
    key_figure: bool | None = None


class FieldSpec(FieldTraits):
    """A field as written. What it leaves open comes from its InfoObject."""

    infoobject: str = ""
    round: bool = False
    # The rest is for a file source's fields.
    decimal: Literal[".", ","] | None = None
    date_format: str = ""
    optional: bool = False
    position: str = ""  # Its characters in fixed-width text, as 11-20.
    other_columns: Names = ()  # What some files call its column instead.

    def outside_a_file(self) -> "FieldSpec":
        """Without the traits that only a file's fields have."""
        return self.model_copy(update={trait: FieldSpec.model_fields[trait].default for trait in FILE_TRAITS})


class InfoObject(FieldTraits):
    type: TypeName
    master_data: str = ""  # The store whose other fields are the navigation attributes.
    compound: Names = ()  # The InfoObjects that precede this one in that store's key.
