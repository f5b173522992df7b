from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, StringConstraints, field_serializer, model_validator

from etlcore.definitions.base import Spec
from etlcore.definitions.database_urls import split_secrets

MAX_URL_LENGTH = 4000


class Connection(Spec):
    """Its stored form, and so every draft, version, plan and export, lacks the password."""

    model_config = ConfigDict(hide_input_in_errors=True)

    url: Annotated[str, StringConstraints(strip_whitespace=True), Field(repr=False)] = ""
    url_env: str = ""

    @model_validator(mode="before")
    @classmethod
    def _take_bare_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError('A connection has either "url" or "url_env", the variable that holds the URL.')
        if len(self.url) > MAX_URL_LENGTH:
            raise ValueError(f"A URL has at most {MAX_URL_LENGTH:,} characters.")
        return self

    @field_serializer("url")
    def _without_secrets(self, url: str) -> str:
        return split_secrets(url)[0]
