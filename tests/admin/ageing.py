from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from etlapp.admin.housekeeping.removing import keep_house
from etlapp.loads.models import Decision, LoadRequest, PointerMove, StoreVersion
from etlapp.modeling.models import Definition, Version

_TIMES = {
    LoadRequest: "ended_at",
    StoreVersion: "created_at",
    PointerMove: "moved_at",
    Decision: "made_at",
    Definition: "edited_at",
    Version: "activated_at",
}


def clean_up_after(live, days):
    """Lets the days pass for all that has happened so far, then keeps house."""
    for model, column in _TIMES.items():
        model.objects.update(**{column: F(column) - timedelta(days)})
    removed = keep_house(timezone.now() + timedelta(days=1, seconds=1))
    live.ok("integrity")
    return removed
