"""The remedies that change the built-in stores of currencies."""

import time
from collections.abc import Callable

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.edits import edit_row
from etlcore.errors import LoadlightError

_SINCE_ALWAYS = "99989898"  # 1 January of the year 1, inverted.
_SECONDS_FOR_A_PAGE = 30
_POLL_SECONDS = 0.04

Wait = Callable[[LoadRequest], None]  # Waits while a request runs, and refreshes it.


def add_factors(
    request: LoadRequest, user: str, label: str, wait: Wait, rate_type: str, source: str, target: str
) -> None:
    from etlapp.loads import warehouse  # It loads Arrow, which most commands do without.

    pair = {"KURST": rate_type, "FCURR": source, "TCURR": target}
    stored = (row for row in warehouse.present()["TCURF"].read().to_pylist() if pair.items() <= row.items())
    # Other factors may have been loaded since the request failed.
    if all(row["FFACT"] == row["TFACT"] for row in stored):
        edit = edit_row("TCURF", pair | {"GDATU": _SINCE_ALWAYS, "FFACT": "1", "TFACT": "1"}, user)
        wait(edit)
        if edit.light != Light.GREEN:
            raise LoadlightError(
                f"{edit} adds the factors, and is {edit.state}. Once it is green, restart {request}."
            )
    lifecycle.run_again(request.pk, user, label)


def remove_currencies(request: LoadRequest, user: str, label: str, wait: Wait, currencies: list[str]) -> None:
    lifecycle.decide(request.pk, Light.GREEN, user, label)
    edits = [edit_row("TCURX", {"CURRKEY": currency}, user, delete=True) for currency in currencies]
    wait(edits[-1])


def wait_briefly(edit: LoadRequest) -> None:
    """As long as a page may take to answer."""
    deadline = time.monotonic() + _SECONDS_FOR_A_PAGE
    while edit.light == Light.RUNNING and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        edit.refresh_from_db()
