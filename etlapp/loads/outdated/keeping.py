"""Leaving a load's history as it is, although it is out of date."""

from django.db.models import Max

from etlapp.access import acting, audit
from etlapp.access.roles import Role
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Contributions, KeptHistory, Light, StoreVersion
from etlapp.loads.outdated.active import Active
from etlapp.loads.outdated.standing import IS_INIT, IS_WHOLE_REBUILD
from etlapp.loads.outdated.status import OutOfDate, out_of_date
from etlapp.loads.requests.plans import pin_plan
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling import catalog
from etlapp.modeling.kinds import describe
from etlcore.errors import LoadlightError


def keep(load: str, user: str, reason: str, seen: str | None = None) -> OutOfDate | None:
    """Gives the mark that it has cleared, if any. `seen` is the token of the mark that was shown."""
    acting.require(Role.OPERATOR, f'That would keep what the load "{load}" has written.')
    if not reason.strip():
        raise LoadlightError("Give a reason. It tells others why the earlier rows stay as they are.")
    name, active = catalog.find("loads", load).name, Active()
    route = active.load(name).route
    # Taken first, so that nothing is kept that comes after the look.
    green = route.requests().filter(state__in=Light.GREEN.states)
    last_request = green.aggregate(last=Max("pk", default=0))["last"]
    last_contributions = Contributions.objects.aggregate(last=Max("pk", default=0))["last"]
    as_of = StoreVersion.present_id()
    if (mark := out_of_date([name], active).get(name)) is None:
        return None
    with exclusive():
        definition = catalog.find("loads", name)
        plan = pin_plan([definition])
        is_same = tuple(sorted(plan.versions.values_list("pk", flat=True))) == mark.version_ids
        if not is_same or seen not in (None, mark.token):
            raise LoadlightError(
                f"Nothing was kept, as more has changed for {name} meanwhile. Look it over and try again."
            )
        KeptHistory.objects.create(
            **route.filter(),
            last_request=last_request,
            plan=plan,
            stores_as_of=as_of,
            last_contributions=last_contributions,
            has_other_definitions=any(each.cause != "lookups" for each in mark.reasons),
            user=user,
            reason=reason.strip().encode(errors="replace").decode().replace("\0", "\ufffd"),
        )
        detail = f"History up to request {last_request} kept ({mark.summary.removesuffix('.')})"
        audit.record(audit.Action.DECISION, user, describe(definition.reference), detail, reason)
    return mark


def outcome_of(load: str, cleared: OutOfDate | None) -> str:
    if cleared is None:
        return f"The load {load} is up to date, so there is nothing to keep."
    return f"The rows that {load} has written to {cleared.target} stay as they are, and the mark is cleared."


def kept_in_force(route: Route, **conditions: bool) -> KeptHistory | None:
    """The last, unless its requests have been deleted or replaced."""
    if not (kept := KeptHistory.objects.filter(**route.filter(), **conditions).order_by("pk").last()):
        return None
    green = route.requests().filter(state__in=Light.GREEN.states)
    is_replaced = green.filter(IS_WHOLE_REBUILD | IS_INIT, pk__gt=kept.last_request).exists()
    return kept if not is_replaced and green.filter(pk__lte=kept.last_request).exists() else None
