from collections.abc import Mapping
from typing import Any

from django import forms

from etlapp.modeling.connections import has_password
from etlapp.workbench.forms.places import cleaned_path
from etlcore.checks.names import MAX_NAME_LENGTH
from etlcore.databases.connections import fault_in_url
from etlcore.definitions.connections import MAX_URL_LENGTH, Connection
from etlcore.definitions.database_urls import sqlite_path, with_secrets

_UNASSISTED = {"autocomplete": "off", "spellcheck": "false", "class": "mono"}


class ConnectionForm(forms.Form):
    """It is never drawn with what was posted, as that may hold a password."""

    name = forms.CharField(
        max_length=MAX_NAME_LENGTH,
        widget=forms.TextInput({"autofocus": True}),
        help_text="Sources and destinations name it.",
    )
    url = forms.CharField(
        label="URL",
        required=False,
        max_length=MAX_URL_LENGTH,
        widget=forms.TextInput(_UNASSISTED | {"placeholder": "postgresql://user@host:5432/database"}),
        help_text="Also mariadb://user@host/database, sqlite:///shop.db, or any other SQLAlchemy URL.",
    )
    password = forms.CharField(
        required=False,
        strip=False,
        max_length=500,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted, and never shown or exported.",
    )
    forgets_password = forms.BooleanField(label="Remove the stored password", required=False)
    url_env = forms.CharField(
        label="Or a variable that holds the URL",
        required=False,
        max_length=MAX_NAME_LENGTH,
        widget=forms.TextInput(_UNASSISTED | {"placeholder": "ERP_URL"}),
        help_text="In the environment of Loadlight and its workers. Then leave URL and password empty.",
    )

    def __init__(self, data: Mapping[str, Any] | None, name: str, spec: Connection | None) -> None:
        super().__init__(data, initial=spec.content() if spec else None, use_required_attribute=False)
        self._path = str(sqlite_path(spec.url) or "") if spec else ""
        if spec:
            del self.fields["name"]
        if spec and has_password(name, spec.url):
            self.fields["password"].widget.attrs["placeholder"] = "Stored. Leave empty to keep it"
        else:
            del self.fields["forgets_password"]

    def clean_url(self) -> str:
        url = self.cleaned_data["url"]
        if path := sqlite_path(url):
            url = f"sqlite:///{cleaned_path(str(path), unchanged=self._path)}"
        if url and (fault := fault_in_url(url)):
            raise forms.ValidationError(fault)
        return str(url)

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        if bool(given["url"]) == bool(given["url_env"]):
            raise forms.ValidationError("Give either a URL or a variable that holds one.")
        if given["password"] and (given["url_env"] or sqlite_path(given["url"])):
            raise forms.ValidationError("A password goes only with a server's URL. Leave it empty.")
        if len(self._url()) > MAX_URL_LENGTH:
            raise forms.ValidationError(f"URL and password have at most {MAX_URL_LENGTH:,} characters.")

    def result(self) -> Connection:
        return Connection(url=self._url(), url_env=self.cleaned_data["url_env"])

    def _url(self) -> str:
        url, password = self.cleaned_data["url"], self.cleaned_data["password"]
        sets_password = password or self.cleaned_data.get("forgets_password")
        return with_secrets(url, {"": password}) if sets_password and url and not sqlite_path(url) else url
