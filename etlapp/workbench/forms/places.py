"""Checking where a form says that data lies: at a path, or behind a connection."""

from typing import Any

from django import forms

from etlapp.modeling.allowed_paths import allowed_path
from etlcore.errors import LoadlightError


def cleaned_path(text: str, unchanged: str = "", is_pattern: bool = False) -> str:
    try:
        return allowed_path(text, unchanged, is_pattern)
    except LoadlightError as error:
        raise forms.ValidationError(str(error)) from error


def cleaned_connection(data: dict[str, Any]) -> str:
    """Of a source or a destination."""
    if data.get("type") == "sql" and not data["connection"]:
        raise forms.ValidationError("Choose one. If there is none yet, create it under Connections.")
    return data["connection"]
