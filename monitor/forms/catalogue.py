from django import forms

LONGEST_INSTRUCTION = 20_000


class MessageKindForm(forms.Form):
    id = forms.CharField(label="Message id", max_length=20)
    number = forms.IntegerField(min_value=1, max_value=999)


class InstructionForm(forms.Form):
    text = forms.CharField(
        label="Instructions",
        required=False,
        max_length=LONGEST_INSTRUCTION,
        widget=forms.Textarea(attrs={"rows": 10}),
        help_text="The likely cause, what to do and whom to ask. Saving an empty text removes them.",
    )
    # When the text that this form started from was saved.
    based_on = forms.CharField(required=False, widget=forms.HiddenInput)
