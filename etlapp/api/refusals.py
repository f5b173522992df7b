"""Every refusal is `{"detail": "a sentence"}`, with a status that says whose move it is."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import PermissionDenied, RequestDataTooBig, SuspiciousOperation
from django.db import OperationalError
from django.http import HttpRequest, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja.errors import AuthenticationError, HttpError, ValidationError

from etlcore.errors import LoadlightError

logger = logging.getLogger(__name__)


def refusal(status: int, detail: str) -> JsonResponse:
    return JsonResponse({"detail": detail}, status=status)


def unauthorized() -> JsonResponse:
    remedy = (
        'If yours has expired, create one under "API tokens" in your menu, or with "loadlight token USER".'
    )
    response = refusal(401, f'Send a valid token as "Authorization: Bearer TOKEN". {remedy}')
    response["WWW-Authenticate"] = "Bearer"
    return response


@contextmanager
def or_not_found() -> Iterator[None]:
    try:
        yield
    except LoadlightError as error:
        raise HttpError(404, str(error)) from error


def answer_to(request: HttpRequest, error: Exception) -> JsonResponse:
    match error:
        case AuthenticationError():
            return unauthorized()
        case HttpError():
            return refusal(error.status_code, error.message)
        case ValidationError():
            return refusal(422, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors))
        case PermissionDenied():
            return refusal(403, str(error) or "The token's user may not do that.")
        case LoadlightError():
            return refusal(409, str(error))
        case SuspiciousOperation() | MultiPartParserError():
            return refusal(413 if isinstance(error, RequestDataTooBig) else 400, str(error))
    logger.error("%s %s failed.", request.method, request.path, exc_info=error)
    if isinstance(error, OperationalError):
        return refusal(503, "The database does not answer. Try again.")
    return refusal(500, "Loadlight itself failed. The server's output has the details.")
