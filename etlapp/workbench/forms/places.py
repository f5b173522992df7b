"""Checking the path at which a form says that data lies."""

from django import forms

from etlapp.modeling.allowed_paths import allowed_path
from etlcore.errors import LoadlightError


def cleaned_path(text: str, unchanged: str = "", is_pattern: bool = False, field: str = "") -> str:
    """Name the `field` where the form as a whole is being cleaned."""
    try:
        return allowed_path(text, unchanged, is_pattern)
    except LoadlightError as error:
        raise forms.ValidationError({field: str(error)} if field else str(error)) from error
