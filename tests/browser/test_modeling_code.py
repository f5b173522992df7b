import pytest
import yaml
from playwright.sync_api import expect

from tests.support.browsing import save, shop, wait_until_saved, write


@pytest.fixture(scope="module", autouse=True)
def flow(server):
    server.apply(shop("ending", "typing", "leaving", "stale", "expert"))


def activate(page, version):
    page.get_by_role("button", name="Activate").click()
    expect(page.get_by_text(f"Active, version {version}")).to_be_visible()


def test_an_end_routine_starts_from_a_template_and_proposes_its_fields(page):
    page.goto("/transformations/ending/")
    page.get_by_role("link", name="Create end routine").click()
    expect(page.locator(".editor .ace_keyword").first).to_have_text("def")
    page.get_by_label("Language").select_option("sql")
    expect(page.locator(".editor")).to_contain_text("SELECT * FROM result_package")
    page.get_by_label("Language").select_option("python")
    write(page, "def end_routine(result_package, ctx):\n    result_package['note'] = 'seen'\n")
    save(page)
    expect(page.get_by_role("checkbox", name="note")).to_be_checked()
    expect(page.get_by_role("checkbox", name="day")).not_to_be_checked()

    page.get_by_role("link", name="Back to the transformation").click()
    expect(page.locator("tr[data-field=note]")).to_contain_text("End routine")
    page.goto("/transformations/")
    page.get_by_role("link", name="Edit the end routine of ending").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("link", name="Create end routine")).to_be_visible()
    expect(page.get_by_text("Draft has changes")).to_have_count(0)


def test_the_editor_completes_fields_and_ctx_and_marks_an_error_at_its_line(page):
    page.goto("/transformations/typing/routines/start_routine/")
    write(page, "def start_routine(source_package, ctx):\n    pass\n    ")
    for typed, offered in [("ctx.mon", "monitor"), (".war", "warning"), (" source_package.WEI", "WEIGHT")]:
        page.keyboard.type(typed)
        selected = page.locator(".ace_autocomplete:visible .ace_selected")
        expect(selected).to_contain_text(offered)
        expect(selected.locator(".ace_completion-highlight")).to_have_text(offered[:3])
        page.keyboard.press("Enter")
    expect(page.locator(".editor .ace_line").nth(2)).to_have_text("ctx.monitor.warning source_package.WEIGHT")
    expect(page.locator("#problems")).to_contain_text("Line 3")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("3")
    page.keyboard.press("Control+a")
    for line in ("# Check the amo", "# A sentence.", "x = 1."):
        page.keyboard.type(line + "\n")
    assert page.locator("#id_code").input_value() == "# Check the amo\n# A sentence.\nx = 1.\n"


def test_leaving_with_unsaved_code_warns(page):
    page.goto("/transformations/leaving/routines/global_part/")
    write(page, "LIMIT = 1\n")
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Back to the transformation").click(no_wait_after=True)
    save(page)
    page.get_by_role("link", name="Back to the transformation").click()
    expect(page.get_by_role("link", name="Edit global part")).to_be_visible()
    assert asked == ["beforeunload"]


def test_a_save_from_a_stale_tab_is_refused_and_shows_the_difference(page):
    other = page.context.new_page()
    for tab, code in [(page, "LIMIT = 1\n"), (other, "LIMIT = 2\n")]:
        tab.goto("/transformations/stale/routines/global_part/")
        write(tab, code)
    save(other)
    page.keyboard.press("Control+s")
    expect(page.locator(".difference .old")).to_have_text("LIMIT = 2")
    expect(page.locator(".difference .new")).to_have_text("LIMIT = 1")
    other.reload()
    expect(other.locator(".editor")).to_contain_text("LIMIT = 2")
    page.get_by_role("button", name="Overwrite with mine").click()
    wait_until_saved(page)
    other.reload()
    expect(other.locator(".editor")).to_contain_text("LIMIT = 1")


def test_an_expert_routine_deletes_the_rules_only_after_a_confirmation(page):
    page.goto("/transformations/expert/")
    page.get_by_role("button", name="Create expert routine").click()
    page.get_by_role("button", name="Cancel").click()
    page.reload()
    expect(page.locator("tr[data-field=amount]")).to_contain_text("AMOUNT")
    page.get_by_role("button", name="Create expert routine").click()
    page.get_by_role("button", name="Delete rules and create").click()
    page.get_by_label("amount", exact=True).select_option("sum")
    save(page)
    page.get_by_role("link", name="Back to the transformation").click()
    expect(page.locator("table.rules")).to_have_count(0)
    activate(page, 2)
    page.get_by_role("link", name="Edit expert routine").click()
    expect(page.get_by_label("amount", exact=True)).to_have_value("sum")


def test_a_library_gets_versions_and_is_deleted_only_when_nothing_uses_it(page):
    page.goto("/libraries/")
    page.get_by_role("link", name="New library").click()
    page.get_by_label("Name").fill("limits")
    write(page, "LIMIT = 1\n")
    activate(page, 1)
    write(page, "LIMIT = 2\n")
    save(page)
    activate(page, 2)
    page.get_by_role("main").get_by_role("link", name="History").click()
    expect(page.locator(".side-by-side .old")).to_have_text("LIMIT = 1")
    page.go_back()
    page.get_by_label("More actions").click()
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("tbody th")).to_have_text(["notes"])
    page.get_by_role("link", name="notes").click()
    page.get_by_label("More actions").click()
    page.get_by_role("link", name="Delete").click()
    expect(page.get_by_role("main")).to_contain_text('Transformation "to_orders"')


def test_meanings_take_pasted_texts_by_language_and_a_store_s_fields(page, server):
    page.goto("/meanings/statuses/")
    page.get_by_role("button", name="Add language").click()
    page.keyboard.type("DE")
    page.get_by_label("Text 2").first.fill("Offen")
    page.get_by_role("button", name="Add value").click()
    page.evaluate("""() => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text", "020\\tSent\\tVersandt\\r\\n030\\tPaid\\tBezahlt\\r\\n");
        document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }""")
    page.get_by_role("button", name="Remove this value").nth(2).click()
    activate(page, 2)

    page.goto("/meanings/-/new/")
    page.get_by_label("Name").fill("cities")
    page.get_by_label("Type").select_option("sid")
    page.get_by_label("Master data store").select_option("customers")
    for label, index in [("Its SID field", 0), ("The field that a SID stands for", 1)]:
        select = page.get_by_label(label)
        select.select_option(element=select.locator("optgroup:enabled option").nth(index).element_handle())
    activate(page, 1)
    assert yaml.load(server.ok("export", "statuses", "cities"), yaml.BaseLoader)["meanings"] == {
        "statuses": {
            "type": "domain",
            "values": {
                "010": {"EN": "Open", "DE": "Offen"},
                "NO": "Not ordered",
                "030": {"EN": "Paid", "DE": "Bezahlt"},
            },
        },
        "cities": {"type": "sid", "store": "customers", "sid_field": "customer", "value_field": "city"},
    }
