"""Saying at the top of the next page why nothing was done. The view goes on after the block."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from etlcore.errors import DefinitionError, LoadlightError


@contextmanager
def refusals_shown(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except LoadlightError as error:
        messages.error(request, str(error))


@contextmanager
def activation_refusals_shown(request: HttpRequest) -> Iterator[None]:
    """Errors are only counted, as the next page lists them."""
    with refusals_shown(request):
        try:
            yield
        except DefinitionError as error:
            count = sum(not problem.is_warning for problem in error.problems)
            messages.error(request, f"Not activated: the draft has {count:,} error{pluralize(count)}.")
