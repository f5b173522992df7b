"""No page offers its reader a link, a form or a button that its route would refuse."""

import re

import pytest
from django.utils import timezone

from etlapp.loads.models import BackgroundTask
from tests.access.expected import EXPECTED
from tests.access.walking import Reader, address_of, controls_of
from tests.support import layers
from tests.support.showcase import GREEN, RED, WITH_REJECTS, YELLOW, add_to_demo

PASSWORD = "morning-shift-7"
# Each reader's roles, with those that they include.
HELD = {
    "viewer": ["viewer"],
    "operator": ["operator", "viewer"],
    "modeller": ["modeller", "viewer"],
    "developer": ["developer", "modeller", "viewer"],
}
# Those that differ from others of their route.
STARTS = f"""
    / /password/ /nowhere/ /monitor/{GREEN}/ /monitor/{RED}/ /monitor/{YELLOW}/ /monitor/{WITH_REJECTS}/
    /monitor/{RED}/messages/ /loads/order_history/ /loads/inbound/ /loads/m_inbound/ /loads/m_outbound/
    /loads/inbound/errors/ /stores/TCURR/ /stores/m_sales/ /chains/nightly/ /chains/paused/
    /chains/-/runs/2/ /loads/outbound/ /connections/erp/ /transformations/m_to_sales/routines/expert_routine/
    /sources/file/ /sources/orders/ /sources/rates/ /history/libraries/sizes/ /libraries/sizes/
    /transformations/gl_items_to_ledger/ /transformations/m_to_sales/ /transformations/m_to_summary/
    /transformations/m_to_summary/?group=plan /transformations/m_to_summary/?field=amount
    /transformations/gl_items_to_ledger/routines/start_routine/
    /transformations/to_sales/routines/end_routine/
"""
# The first two are on pages for administrators alone. The others show only while a task runs, or as it ends.
NOT_MET = {"users/*/unlock/", "users/tokens/*/revoke/", "errands/*/", "sources/-/start/*/"}


@pytest.fixture(scope="module")
def server(new_installation, tmp_path_factory):
    installation = new_installation(tmp_path_factory.mktemp("server"))
    with installation.serving("--demo"):
        add_to_demo(installation)
        _add_what_waits_for_someone(installation)
        yield installation


def _add_what_waits_for_someone(server):
    paused = {"schedule": {"cron": "30 2 29 2 *", "time_zone": "UTC"}, "steps": {"totals": "outbound"}}
    failing = {"steps": {"strict": "load_orders_strict"}}
    manual = layers.flow("m_", store={"activation": "manual"})
    server.apply(manual | {"chains": {"paused": paused, "failing": failing}})
    server.command("run", "failing")
    server.run("m_inbound", layers.csv((1, "EU", 10)))
    manual["transformations"]["m_to_sales"]["rules"] = layers.RULES | {"amount": "amount * 2"}
    assert "out of date" in server.apply(manual)
    admin = Reader(server, server.user, server.password)
    admin.post("/schedules/chains/paused/pause/")
    admin.post("/transformations/m_to_summary/groups/", group="plan")
    admin.post("/transformations/m_to_sales/groups/", group="plan")
    admin.post("/transformations/m_to_sales/expert/")  # It sets the draft aside.
    admin.post(
        "/alerts/channels/new/", name="On call", url=server.url.replace("http", "json"), events="missed"
    )
    for name in HELD:
        admin.post("/users/new/", username=name, password1=PASSWORD, password2=PASSWORD, roles=name)


def allowed(method, url):
    letters = EXPECTED[address_of(url)][method]
    is_code = re.match(r"/(objects|history)/(connections|libraries)/", url)
    return "da" if is_code and letters == "mda" else letters


def faults_of(who, controls):
    for control in controls:
        closed = [(method, url) for method, url in control.leads_to if who[0] not in allowed(method, url)]
        is_code = control.attributes.get("data-editor") in ("python", "sql")
        if closed and control.is_enabled:
            yield f"<{control.tag}> leads to {closed[0]}: {control.attributes}"
        elif needs := control.attributes.get("data-needs"):
            if set(needs.split(" or ")) & set(HELD.get(who, [])):
                yield f"<{control.tag}> is off for a role that is held: {control.attributes}"
            if "disabled" in control.attributes and control.attributes["title"] != f"Needs the role {needs}":
                yield f"<{control.tag}> does not say why it is off: {control.attributes}"
        elif is_code and ("readonly" in control.attributes) == (who == "developer"):
            yield f"Code is for developers to edit: {control.attributes}"


@pytest.mark.parametrize("who", HELD)
def test_what_a_reader_may_not_use_is_off_and_says_why(server, who):
    pages = dict(Reader(server, who, PASSWORD).walk(STARTS.split()))
    assert [f"{url}: {fault}" for url in pages for fault in faults_of(who, pages[url])] == []


@pytest.mark.parametrize("url", ["/", "/password/", "/nowhere/"])
def test_a_user_with_no_role_is_offered_only_the_password_and_the_logout(client_of, url):
    controls = controls_of(url, client_of().get(url).text)
    assert list(faults_of("user", controls)) == []
    assert {to for each in controls if each.is_enabled for _, to in each.leads_to} == {
        "/password/",
        "/logout/",
    }


@pytest.mark.parametrize("who", ["viewer", "operator", "modeller"])
@pytest.mark.parametrize(("has_ended", "needed"), [(False, "om"), (True, "m")])
def test_a_task_is_cancelled_and_its_proposal_opened_only_by_those_who_may(client_of, who, has_ended, needed):
    ended_at = timezone.now() if has_ended else None
    task = BackgroundTask.objects.create(kind="propose_source", arguments={}, user="ada", ended_at=ended_at)
    url = f"/errands/{task.pk}/"
    controls = controls_of(url, client_of(who).get(url).text)
    assert list(faults_of(who, controls)) == []
    offered = [each for each in controls if each.is_enabled and set(each.leads_to) - {("GET", url)}]
    assert len(offered) == (who[0] in needed)


def test_nothing_is_off_for_an_administrator_and_the_walk_meets_every_route_that_needs_a_role(server):
    pages = Reader(server, server.user, server.password).walk(STARTS.split())
    controls = [control for _, controls in pages for control in controls]
    assert [each.attributes for each in controls if {"data-needs", "readonly"} & set(each.attributes)] == []
    met = {address_of(url) for control in controls for _, url in control.leads_to}
    restricted = {
        each for each in EXPECTED if "v" not in EXPECTED[each]["POST"] and not each.startswith("api/")
    }
    assert restricted - met <= NOT_MET, "Let the walk meet a control for these"


@pytest.mark.parametrize(
    "html",
    [
        '<a href="/monitor/1/delete/">Delete</a>',
        '<div hx-post="/loads/a/verify/" hx-trigger="load">',
        '<form data-needs="operator" method="post"><button>Go</button></form>',
        '<input form="f"><form id="f" data-needs="operator" method="post"></form>',
        '<button data-open-dialog="d"></button><dialog id="d"><form data-needs="operator" method="post">',
    ],
)
def test_the_walk_finds_a_control_that_was_left_on(html):
    controls = controls_of("/loads/daily/", html)
    assert len(list(faults_of("viewer", controls))) == 1
    assert not [fault for fault in faults_of("operator", controls) if "leads to" in fault]
