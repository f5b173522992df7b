"""The form field behind the code editor."""

from typing import Any

from django import forms

MAX_CODE_LENGTH = 500_000


class CodeField(forms.CharField):
    """A text area that static/editor.js turns into django-ace's editor, also when htmx brings it later."""

    def __init__(self, language: str, lines: int = 8, **options: Any) -> None:
        self._is_formula = language == "formula"
        attributes = {"data-editor": language, "data-completions": f"{language}-words", "rows": lines}
        super().__init__(
            widget=forms.Textarea(attributes), max_length=MAX_CODE_LENGTH, strip=False, **options
        )

    def to_python(self, value: Any) -> str:
        text = (super().to_python(value) or "").replace("\r\n", "\n")  # Browsers send line ends as CRLF.
        if self._is_formula or not text.strip():
            return text.strip()
        return text
