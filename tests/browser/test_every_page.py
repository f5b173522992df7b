"""Every page opens without a fault, and axe finds nothing serious on it."""

import itertools
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from django.urls import URLResolver, get_resolver, resolve, reverse
from playwright.sync_api import expect

from tests.support import layers
from tests.support.showcase import GREEN, RED, WITH_REJECTS, YELLOW, add_to_demo

MONITOR = f"""
    / /monitor/ /monitor/days/ /monitor/messages/ /monitor/messages/instructions/?id=ZZZ&number=1
    /monitor/housekeeping/ /monitor/{GREEN}/ /monitor/{RED}/ /monitor/{YELLOW}/ /monitor/{WITH_REJECTS}/
    /monitor/{RED}/packages/1/data/ /monitor/{WITH_REJECTS}/delete/ /monitor/{WITH_REJECTS}/undo/
    /loads/outbound/rebuild/ /stores/sales/remove/?f.region=e
    /loads/ /loads/order_history/ /loads/order_history/pointer/ /loads/order_history/pointer/reset/
    /loads/outbound/pointer/repeat/ /loads/inbound/errors/ /loads/inbound/errors/1/
    /loads/inbound/errors/changes/ /chains/ /chains/nightly/ /chains/-/runs/1/
    /alerts/ /alerts/channels/new/ /destinations/ /destinations/order_export/ /stores/ /stores/ledger/
    /stores/sales/changes/ /stores/ledger/requests/ /stores/ledger/definition/ /stores/TCURR/row/
"""
WORKBENCH = """
    /transformations/ /transformations/-/new/ /transformations/gl_items_to_ledger/
    /transformations/gl_items_to_ledger/routines/start_routine/ /transformations/to_sales/simulation/
    /connections/ /connections/-/new/ /connections/erp/
    /sources/ /sources/-/new/ /sources/file/ /sources/orders/ /sources/rates/ /sources/-/start/
    /conversions/ /conversions/-/new/ /conversions/TICKET/
    /infoobjects/ /infoobjects/-/new/ /infoobjects/customer/
    /infosources/ /infosources/-/new/ /infosources/all_orders/
    /libraries/ /libraries/-/new/ /libraries/sizes/ /meanings/ /meanings/-/new/ /meanings/document_types/
    /stores/-/new/ /stores/sales/edit/ /loads/-/new/ /loads/inbound/edit/
    /destinations/-/new/ /destinations/order_mart/edit/ /chains/-/new/ /chains/nightly/edit/
    /objects/stores/sales/copy/ /objects/stores/sales/rename/ /objects/stores/sales/delete/
    /search/?q=amount /lineage/ledger/?field=amount /history/ /history/stores/sales/ /flow-files/
"""
ACCOUNT = """
    /password/ /tokens/ /api/v1/docs /users/ /users/new/ /users/1/ /users/1/password/ /users/tokens/
    /audit/ /system/
"""
NOT_PAGES = {"healthz", "workbench:export"}
# These mark the parts that a page is still fetching.
_IS_SETTLED = """() => !document.querySelector(
    '.htmx-request, [id^=task-][hx-get], [hx-trigger^="load delay"]')"""

# Running the milder rules, or fetching all that has passed, would double the time.
_SERIOUS_VIOLATIONS = """async () => {
    const serious = axe._audit.rules.filter(rule => rule.enabled && /serious|critical/.test(rule.impact)
        && !rule.tags.some(tag => /experimental|deprecated/.test(tag)));
    const results = await axe.run({runOnly: serious.map(rule => rule.id), resultTypes: ["violations"]});
    return results.violations;
}"""


@pytest.fixture(scope="module")
def server(new_installation, tmp_path_factory):
    installation = new_installation(tmp_path_factory.mktemp("server"))
    with installation.serving("--demo"), installation.quick_commands():
        add_to_demo(installation)
        yield installation


class Tour:
    """Examines one page after another, in light and dark by turns."""

    def __init__(self, page):
        self.page, self.findings, self.routes = page, [], set()
        self._schemes = itertools.cycle(["light", "dark"])
        page.on("response", self._note)

    def _note(self, response):
        path = urlsplit(response.url).path
        if response.status >= 400:
            self.page.faults.append(f"{response.status} for {path}")
        elif response.url.startswith("http") and not path.startswith("/static/"):
            self.routes.add(resolve(path).view_name)

    def open(self, address):
        self.page.goto(address)
        self.examine()

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name).first.click()

    def examine(self):
        scheme = next(self._schemes)
        self.page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        self.page.wait_for_load_state()
        self.page.wait_for_function(_IS_SETTLED)
        self.page.evaluate(AXE_SCRIPT)
        found = [
            f"{violation['id']} at {node['target']}: {node['failureSummary']}"
            for violation in self.page.evaluate(_SERIOUS_VIOLATIONS)
            for node in violation["nodes"][:3]
        ]
        self.findings += [f"{self.page.url} ({scheme}): {each}" for each in found + self.page.faults]
        self.page.faults.clear()


def a_rule_is_opened(tour, server):
    tour.page.goto("/transformations/gl_items_to_ledger/")
    tour.page.locator(".rules").get_by_role("link", name="amount").click()
    expect(tour.page.locator("#rule-sample li").first).to_be_visible()
    tour.examine()


def a_routine_is_run_on_a_sample(tour, server):
    tour.page.goto(f"/monitor/{RED}/")
    tour.press("Edit the code", "link")
    tour.page.wait_for_url("**/sales_orders_strict/routines/start_routine/#L3")
    expect(tour.page.locator(".ace_gutter-active-line")).to_have_text("3")
    tour.press("Run on sample")
    expect(tour.page.locator("[id^=task-]").first).to_be_visible()
    tour.examine()


def an_expert_routine_is_asked_for(tour, server):
    tour.page.goto("/transformations/")
    tour.press("Create the expert routine of to_sales", "link")
    expect(tour.page.get_by_role("dialog")).to_contain_text("Replace all rules")
    tour.examine()


def a_load_is_simulated(tour, server):
    tour.page.goto("/loads/load_orders_lenient/simulation/")
    tour.press("Simulate")
    tour.page.wait_for_url("**?run=*")
    tour.examine()


def a_source_is_checked(tour, server):
    tour.page.goto("/sources/rates/check/")
    tour.press("Extract")
    expect(tour.page.get_by_role("cell", name="JPY")).to_be_visible()
    tour.examine()


def a_file_is_proposed(tour, server):
    tour.page.goto("/sources/-/start/")
    tour.page.set_input_files("[type=file]", server.write("parts.csv", "part,price\n007,1.50\n"))
    expect(tour.page.locator("#preview")).to_be_visible()
    tour.examine()


def an_import_is_previewed(tour, server):
    tour.page.goto("/flow-files/")
    tour.page.set_input_files("[type=file]", server.write("new.yaml", "format: 1\nlibraries: {sizes: a = 1}"))
    tour.press("Preview the import")
    expect(tour.page.get_by_role("button", name="Apply and activate")).to_be_visible()
    tour.examine()


def a_channel_is_made(tour, server):
    tour.page.goto("/alerts/channels/new/")
    tour.page.get_by_label("Name", exact=True).fill("On call")
    tour.page.get_by_label("Apprise URL").fill(server.url.replace("http", "json"))
    tour.press("Save channel")
    tour.press("On call", "link")
    tour.page.wait_for_url("**/alerts/channels/1/")
    tour.examine()


def a_schedule_is_typed(tour, server):
    tour.page.goto("/schedules/loads/inbound/")
    tour.page.get_by_label("Cron expression").fill("15 6 * * *")
    expect(tour.page.get_by_text("At 06:15")).to_be_visible()
    tour.examine()


def a_decision_is_begun(tour, server):
    tour.page.goto(f"/monitor/{YELLOW}/")
    tour.page.locator("#set-green").click()
    tour.examine()


def a_remedy_that_deletes_is_chosen(tour, server):
    server.apply(layers.flow("r_", store={"type": "append"}))
    for amount in (10, 11):
        number = server.run("r_inbound", server.write("day.csv", layers.csv((1, "EU", amount))))["request"]
    tour.open(f"/monitor/{number}/")
    tour.press("The file was corrected")
    expect(tour.page.locator("#casualties")).to_be_visible()
    tour.examine()


def a_wider_field_is_previewed(tour, server):
    server.apply(layers.flow("w_"))
    number = server.run("w_inbound", layers.csv((1, "<b>EU", 10)))["request"]
    tour.open(f"/monitor/{number}/")
    tour.press("Make region")
    expect(tour.page.locator("#fields tbody tr")).to_have_count(3)
    tour.examine()


def an_address_is_mistyped(tour, server):
    assert tour.page.goto("/nowhere/").status == 404
    tour.page.faults[:] = [fault for fault in tour.page.faults if "404" not in fault]
    tour.examine()


def the_login_is_shown(tour, server):
    tour.open("/login/")


SCENES = [
    a_rule_is_opened,
    a_routine_is_run_on_a_sample,
    an_expert_routine_is_asked_for,
    a_load_is_simulated,
    a_source_is_checked,
    a_file_is_proposed,
    an_import_is_previewed,
    a_channel_is_made,
    a_schedule_is_typed,
    a_decision_is_begun,
    a_remedy_that_deletes_is_chosen,
    a_wider_field_is_previewed,
    an_address_is_mistyped,
    the_login_is_shown,
]


def routes(patterns, prefix=""):
    """Each route's name, with an address that leads to it."""
    for each in patterns:
        if not isinstance(each, URLResolver):
            yield (
                prefix + each.name,
                reverse(prefix + each.name, kwargs=dict.fromkeys(each.pattern.converters, 1)),
            )
        elif each.namespace != "api":  # It answers in JSON, but for its reference.
            yield from routes(each.url_patterns, f"{each.namespace}:" if each.namespace else prefix)


def unknown_pages(tour):
    return [
        name
        for name, address in routes(get_resolver().url_patterns)
        if name not in tour.routes | NOT_PAGES and tour.page.request.get(address).status != 405
    ]


def test_axe_finds_a_button_without_a_name(page):
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    tour = Tour(page)
    tour.examine()
    assert ["button-name" in finding for finding in tour.findings] == [True]


def test_every_page_opens_without_a_fault_or_a_serious_finding_of_axe(page, server):
    tour = Tour(page)
    for address in (MONITOR + WORKBENCH + ACCOUNT).split():
        tour.open(address)
    for scene in SCENES:
        scene(tour, server)

    assert not tour.findings, "\n".join(tour.findings)
    assert not unknown_pages(tour), "Add these routes to the tour"
