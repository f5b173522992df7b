"""The small forms of rules that call one function. Each writes an expression, and reads one back."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from django import forms

from etlapp.ui.editing.choices import described, field_choices, offer
from etlapp.workbench.forms.rules.plain import RuleForm, Values, miss_field
from etlcore.definitions.transformations import Rule
from etlcore.fields import Field
from etlcore.formulas.catalog import functions_of
from etlcore.formulas.checks import conversion_names
from etlcore.formulas.language.syntax import FormulaError, Node, parse, written_name, written_text

# Each with an example. The first is the default.
DATE_PATTERNS = {
    "DD.MM.YYYY": "02.03.2024",
    "YYYY-MM-DD": "2024-03-02",
    "MM/DD/YYYY": "03/02/2024",
    "DD/MM/YYYY": "02/03/2024",
    "YYYYMMDD": "20240302",
    "D MMM YYYY": "2 Mar 2024",
}
TIME_PATTERNS = {"HH:MM:SS": "13:45:00", "HH:MM": "13:45", "H:MM AM": "1:45 PM"}

_FIELD_OR_TEXT = "A source field, or a fixed value in single quotes."


class NameField(forms.ChoiceField):
    """An argument that names a source field or an object."""

    def write(self, value: str) -> str:
        return written_name(value)

    def read(self, node: Node) -> str | None:
        names: Any = self.choices
        is_name = node.kind == "name" and not node.attribute
        return next((name for name, _ in names if is_name and name.casefold() == node.value.casefold()), None)


class TextField(forms.CharField):
    """An argument that is always a fixed text, typed without its quotes."""

    def write(self, value: str) -> str:
        return written_text(value)

    def read(self, node: Node) -> str | None:
        return node.value if node.kind == "text" and node.value and node.value == node.value.strip() else None


class ExpressionField(forms.CharField):
    """An argument as a formula has it."""

    def validate(self, value: str) -> None:
        super().validate(value)
        try:
            if value:
                parse(value)
        except FormulaError as error:
            raise forms.ValidationError(error.text) from error

    def write(self, value: str) -> str:
        return value

    def read(self, node: Node) -> str | None:
        if node.kind == "call":
            inner = [self.read(argument) for argument in node.arguments]
            return None if None in inner else f"{node.value}({', '.join(map(str, inner))})"
        if node.kind == "name":
            return ".".join(map(written_name, filter(None, (node.value, node.attribute))))
        return {"text": written_text(node.value), "number": node.value}.get(node.kind)


Argument = NameField | TextField | ExpressionField


class CallForm(RuleForm):
    """Its argument fields, in their order, are the function's arguments."""

    function: ClassVar[str]

    def arguments(self) -> dict[str, Argument]:
        return {name: field for name, field in self.fields.items() if isinstance(field, Argument)}

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        is_mine = tree and tree.kind == "call" and tree.value == self.function
        return self.read_arguments(tree.arguments) if tree and is_mine else None

    def read_arguments(self, nodes: tuple[Node, ...]) -> Values | None:
        arguments = self.arguments()
        values = {
            name: field.read(node) for (name, field), node in zip(arguments.items(), nodes, strict=False)
        }
        return None if len(nodes) > len(arguments) or None in values.values() else values

    def written_arguments(self) -> list[str]:
        given = ((field, self.cleaned_data[name]) for name, field in self.arguments().items())
        return [field.write(value) for field, value in given if value]

    def content(self) -> Values:
        return {"formula": f"{self.function}({', '.join(self.written_arguments())})"}

    def offer_source(self, *kinds: str, name: str = "source", blank: str = "Choose a field") -> None:
        fields = sorted(self.bench.source, key=lambda field: bool(kinds) and field.type.kind not in kinds)
        offer(self, name, field_choices(fields), blank)

    def suggest(self, name: str, options: Mapping[str, str]) -> None:
        self.suggestions[f"{name}-options"] = dict(options)
        self.fields[name].widget.attrs |= {"list": f"{name}-options", "autocomplete": "off"}

    def suggest_fields(self, name: str, *kinds: str, fixed: Iterable[str] = ()) -> None:
        fields = (field for field in self.bench.source if not kinds or field.type.kind in kinds)
        options = {written_name(field.name): described(field) for field in fields}
        self.suggest(name, options | {written_text(text): "Fixed value" for text in fixed})

    def chosen_source(self) -> Field | None:
        return self.bench.source.find(self.initial["source"])

    def propose(self, name: str, value: str) -> None:
        if value:
            self.initial.setdefault(name, value)


class ConversionForm(CallForm):
    key, label = "conversion", "Conversion routine"
    purpose = "Between the form in which SAP stores a value and the one that people read."
    reshaping = ("source", "routine_name")

    source = NameField(label="Source field")
    routine_name = forms.ChoiceField(label="Conversion routine")

    def shape(self) -> None:
        self.offer_source()
        if (source := self.chosen_source()) and source.conversion:
            self.propose("routine_name", f"{source.conversion.upper()}_OUT")
        offer(self, "routine_name", self._names(), "Choose a routine")
        if function := functions_of(self.bench.flow).get(self.initial.get("routine_name", "")):
            self.fields["routine_name"].help_text = function.help
            for parameter in function.parameters[1:]:
                hint = "Optional. " + (_FIELD_OR_TEXT if parameter.kind == "text" else "")
                self.fields[parameter.name] = ExpressionField(required=False, help_text=hint)

    def _names(self) -> list[str]:
        return [
            f"{name}_{direction}" for name in conversion_names(self.bench.flow) for direction in ("IN", "OUT")
        ]

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        if not tree or tree.kind != "call" or tree.value not in self._names():
            return None
        chosen = {"routine_name": tree.value}
        values = ConversionForm(self.bench, self.field, chosen, False).read_arguments(tree.arguments)
        return None if values is None else values | chosen

    def content(self) -> Values:
        return {"formula": f"{self.cleaned_data['routine_name']}({', '.join(self.written_arguments())})"}


class CurrencyShiftForm(CallForm):
    key, label, function = "currency_shift", "Currency shift", "CURRENCY_SHIFT"
    purpose = "The true amount from the one that SAP stores with two decimals: 10.05 JPY is 1005."

    source = NameField(label="Amount")
    currency = NameField(required=False)

    def shape(self) -> None:
        self.offer_source("dec")
        self.offer_source("char", name="currency", blank="The amount's own currency field")


class CurrencyTranslationForm(CallForm):
    key, label, function = "currency_translation", "Currency translation", "CURRENCY_TRANSLATE"
    purpose = "A true amount in another currency, by the rates in TCURR. A missing rate rejects the record."
    reshaping = ("source",)

    source = NameField(label="Amount")
    from_currency = ExpressionField(help_text=_FIELD_OR_TEXT)
    to_currency = ExpressionField()
    date = ExpressionField(label="Date of the rate")
    rate_type = TextField(required=False, widget=forms.TextInput({"placeholder": "M"}))

    def shape(self) -> None:
        self.offer_source("dec")
        if (source := self.chosen_source()) and source.currency:
            self.propose("from_currency", written_name(source.currency))
        for name in ("from_currency", "to_currency"):
            self.suggest_fields(name, "char", fixed=("EUR", "USD", "GBP", "CHF", "JPY"))
        self.suggest_fields("date", "date")
        self.suggest("rate_type", {"M": "Average rate", "B": "Bank selling rate", "G": "Bank buying rate"})


class UnitForm(CallForm):
    key, label, function = "unit", "Unit conversion", "UNIT_CONVERT"
    purpose = "A quantity in another unit of the same dimension, by the factors in T006."
    reshaping = ("source",)

    source = NameField(label="Quantity")
    from_unit = ExpressionField(help_text=_FIELD_OR_TEXT)
    to_unit = ExpressionField()

    def shape(self) -> None:
        self.offer_source("dec", "int", "float")
        if (source := self.chosen_source()) and source.unit:
            self.propose("from_unit", written_name(source.unit))
        for name in ("from_unit", "to_unit"):
            self.suggest_fields(name, "char", fixed=("KG", "G", "TO", "M", "KM", "L", "H"))


class DateFormatForm(CallForm):
    key, label, function = "date_format", "Date format", "DATE_FORMAT"
    purpose = "A date as text. An empty date stays blank."

    source = NameField(label="Date")
    date_pattern = TextField(
        label="Format", initial="DD.MM.YYYY", help_text="Of YYYY, YY, MM, M, MMM, MMMM, DD and D."
    )

    def shape(self) -> None:
        self.offer_source("date")
        self.suggest("date_pattern", DATE_PATTERNS)


class TimeFormatForm(CallForm):
    key, label, function = "time_format", "Time format", "TIME_FORMAT"
    purpose = "A time as text."

    source = NameField(label="Time")
    time_pattern = TextField(label="Format", initial="HH:MM:SS", help_text="Of HH, H, MM, SS and AM.")

    def shape(self) -> None:
        self.offer_source("time")
        self.suggest("time_pattern", TIME_PATTERNS)


class MeaningForm(CallForm):
    key, label, function = "meaning", "Meaningful value", "MEANING"
    purpose = "The text that a code stands for. A code with no meaning is kept in brackets."

    source = NameField(label="Source field")
    meaning = NameField(required=False)
    language = ExpressionField(required=False, help_text=f"Optional, for a domain. {_FIELD_OR_TEXT}")

    def shape(self) -> None:
        self.offer_source()
        meanings = {name: f"{name} · {spec.type}" for name, spec in sorted(self.bench.flow.meanings.items())}
        offer(self, "meaning", meanings, "The field's own meaning")
        self.suggest_fields("language", "char", fixed=("EN", "DE"))

    def clean(self) -> None:
        # Arguments go by position, so a language needs the meaning before it.
        data, source = self.cleaned_data, self.chosen_source()
        if data.get("language") and not data.get("meaning") and source:
            data["meaning"] = source.meaning
            if not source.meaning:
                self.add_error("meaning", f"{source.name} has no meaning of its own. Choose one.")


class LookupForm(CallForm):
    key, label = "lookup", "Lookup"
    purpose = "A field of the row that a store has for a key."
    reshaping = ("store",)

    store = forms.ChoiceField()

    def shape(self) -> None:
        flow = self.bench.flow
        keyed = sorted(
            (name for name, store in flow.stores.items() if store.key), key=lambda n: (n.isupper(), n)
        )
        offer(self, "store", keyed, "Choose a store")
        if (name := self.initial.get("store")) in keyed:
            self._shape_for(name)
        self.fields["on_miss"] = miss_field()

    def _shape_for(self, name: str) -> None:
        store, structure = self.bench.flow.stores[name], self.bench.flow.structure(name)
        dates = [structure[bound].name for bound in (store.valid_from, store.valid_to) if bound]
        choices = {"": "Choose a field"} | field_choices(structure)
        self.fields["wanted"] = forms.ChoiceField(label="Field to read", choices=choices)
        self.propose("wanted", getattr(structure.find(self.field.name), "name", ""))
        if dates:
            self.fields["key_date"] = ExpressionField(
                required=False, help_text="If blank, the day of the request."
            )
            self.suggest_fields("key_date", "date")
        for position, key in enumerate(key for key in structure.key if key not in dates):
            own = f"key-{name}-{position}"
            self.fields[own] = ExpressionField(
                label=f"Key {key}", help_text="" if position else _FIELD_OR_TEXT
            )
            self.suggest_fields(own)
            if namesake := self.bench.source.find(key):
                self.propose(own, written_name(namesake.name))

    def read(self, rule: Rule, tree: Node | None) -> Values | None:
        if not tree or tree.kind != "call" or tree.value not in ("LOOKUP", "LOOKUP_AT") or not tree.arguments:
            return None
        place, flow = tree.arguments[0], self.bench.flow
        store = next((name for name in flow.stores if name.casefold() == place.value.casefold()), None)
        wanted = flow.structure(store).find(place.attribute) if store else None
        form = LookupForm(self.bench, self.field, {"store": store}, False)
        if tree.value == "LOOKUP":
            form.fields.pop("key_date", None)
        elif "key_date" not in form.fields:
            return None
        values = form.read_arguments(tree.arguments[1:])
        return values | {"store": store, "wanted": wanted.name} if wanted and values is not None else None

    def clean(self) -> None:
        if "wanted" not in self.fields and "store" not in self.errors:
            self.add_error("store", "There is no such store any more. Choose another.")

    def content(self) -> Values:
        data = self.cleaned_data
        place = f"{written_name(data['store'])}.{written_name(data['wanted'])}"
        function = "LOOKUP_AT" if data.get("key_date") else "LOOKUP"
        return {"formula": f"{function}({', '.join([place, *self.written_arguments()])})"}
