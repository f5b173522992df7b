from django import forms

from etlcore.definitions.loads import Load

RECORDS = {"1000": "First 1,000", "10000": "First 10,000", "100000": "First 100,000", "all": "All"}


class SimulationForm(forms.Form):
    load = forms.ChoiceField(required=False)
    records = forms.ChoiceField(choices=RECORDS, required=False)
    package = forms.IntegerField(
        label="Package to show",
        min_value=1,
        max_value=10**9,
        required=False,
        widget=forms.NumberInput({"placeholder": "First with an error"}),
    )
    is_full = forms.BooleanField(label="Read the whole source, not the next delta", required=False)
    file = forms.FileField(label="Read another file", required=False, allow_empty_file=True)
    keeps_file = forms.BooleanField(required=False)

    def offer(self, loads: dict[str, Load], reads_file: bool, earlier_file: str) -> None:
        self.fields["load"].choices = [(name, name) for name in loads]  # type: ignore[attr-defined]
        self.fields["keeps_file"].label = f"Read {earlier_file.rpartition('/')[2]} again"
        offered = {
            "load": len(loads) > 1,
            "is_full": any(load.mode == "delta" for load in loads.values()),
            "file": reads_file,
            "keeps_file": earlier_file,
        }
        for name in (name for name, is_offered in offered.items() if not is_offered):
            del self.fields[name]
