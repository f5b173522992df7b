from playwright.sync_api import expect

from tests.support import orders

PASSWORD = "morning-shift-7"


def test_a_new_modeller_finds_code_and_loads_closed_and_is_told_why(server, page):
    server.apply(orders.flow(start_routine=orders.start_routine("return source_package")))
    page.goto("/users/new/")
    for name, value in {"username": "mia", "password1": PASSWORD, "password2": PASSWORD}.items():
        page.fill(f"[name={name}]", value)
    page.check("[value=modeller]")
    page.get_by_role("button", name="Create user").click()
    expect(page.get_by_text("Created mia.")).to_be_visible()
    page.context.clear_cookies()
    page.goto("/loads/load_orders/")
    page.fill("[name=username]", "mia")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    expect(page.locator("form[enctype] button.primary")).to_be_disabled()

    page.goto("/transformations/to_orders/routines/start_routine/")
    expect(page.locator(".ace_content")).to_contain_text("return source_package")
    expect(page.locator("#run-on-sample")).to_be_disabled()
    assert page.evaluate("id_code.editor.getReadOnly()")

    page.goto("/meanings/-/new/")
    page.fill("[name=name]", "mine")
    page.select_option("[name=type]", "routine")
    page.get_by_role("button", name="Save draft").click()
    expect(page.locator("#connection")).to_contain_text("This needs the role developer.")
    assert all("403" in fault for fault in page.faults)
    page.faults.clear()
