from playwright.sync_api import expect

from tests.loads.dryruns.bills import BILLS, FLOW


def write(page, code):
    page.evaluate("code => document.querySelector('textarea[data-editor]').editor.setValue(code)", code)


def test_a_developer_tries_a_change_on_samples_simulates_it_and_takes_it_back(page, server):
    server.write("bills.csv", BILLS)
    server.apply(FLOW)
    dialogs = []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.accept()))
    page.goto("/transformations/post/")
    document = page.locator("tr[data-field=document] .sample")
    expect(document).to_have_text("0100000042>100000042")

    page.get_by_role("link", name="document", exact=True).click()
    page.get_by_label("Rule type").select_option("formula")
    page.locator(".ace_editor").wait_for()
    write(page, "BELNR & ''")
    expect(page.locator("#rule-sample li").first).to_have_text("0100000042>0100000042")
    page.get_by_role("button", name="Next sample record").click()
    expect(page.locator("#rule-sample li").first).to_have_text("0100000043>0100000043")
    page.get_by_role("button", name="Save rule").click()
    expect(document).to_have_text("0100000043>0100000043")

    page.get_by_role("button", name="Simulate").click()
    expect(page.locator("#differences .differs").first).to_have_text("100000042 0100000042")
    page.get_by_role("link", name="Back to post").click()

    page.get_by_role("link", name="Create end routine").click()
    page.locator(".ace_editor").wait_for()
    write(page, "def end_routine(result_package, ctx):\n    print('here')\n    result_package.nope\n")
    page.get_by_role("button", name="Run on sample").click()
    expect(page.locator(".printed")).to_have_text("here")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("3")
    assert not dialogs  # Neither stepping nor polling asks about the unsaved work.
    page.get_by_role("link", name="Back to the transformation").click()

    page.get_by_role("button", name="Activate").click()
    page.get_by_role("main").get_by_role("link", name="History").click()
    expect(page.locator(".side-by-side .new")).to_contain_text("BELNR & ''")
    page.get_by_label("Version 2 on the left").check()
    expect(page.get_by_text("both are the same")).to_be_visible()
    page.get_by_role("button", name="Restore version 1").click()
    expect(page.locator(".side-by-side .new")).to_contain_text("ALPHA_OUT(BELNR)")
