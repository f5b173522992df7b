from collections.abc import Callable, Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from etlapp.access.acting import acting_for
from etlapp.access.rights import enforce, needed_for


class RightsMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with acting_for(request):
            response = self.get_response(request)
        # A file is sent without any code of Loadlight's, and faster if it is left alone.
        if isinstance(response, StreamingHttpResponse) and not getattr(response, "file_to_stream", None):
            response.streaming_content = _made_for(request, iter(response))
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        match = request.resolver_match
        enforce(needed_for(match, request.method or "") if match else None, request.user)


def _made_for(request: HttpRequest, parts: Iterator[bytes]) -> Iterator[bytes]:
    """They are made after the view has returned. Between two of them, the server's own code runs."""
    while True:
        with acting_for(request):
            part = next(parts, None)
        if part is None:
            return
        yield part
