import re
from datetime import date

import xlsxwriter
import yaml
from playwright.sync_api import expect

CODE = """\
def extract(ctx):
    print("page 1 of the service")
    for number in range(1, 100):
        key = "n/a" if number == 3 else number
        yield {"ID": key, "NAME": f"<b>Shop {number}</b>", "NET": Decimal(number) / 8}
"""


def cell(page, row, title):
    return page.locator(".field-table tbody tr").nth(row).get_by_label(title, exact=True)


def test_a_spreadsheet_becomes_a_green_request_without_a_flow_file(page, server):
    with xlsxwriter.Workbook(
        server.folder / "Orders March.xlsx", {"default_date_format": "dd.mm.yyyy"}
    ) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Order no.", "Customer", "Cost centre", "Ordered on", "Net value", "Currency"])
        sheet.write_row(1, 0, ["000017", "Müller & Söhne", "0100", date(2024, 3, 2), 1234.5, "EUR"])
        sheet.write_row(2, 0, ["000018", "Bright Ltd", "4711", date(2024, 3, 4), 0.1 + 0.2, "GBP"])
    page.goto("/loads/")
    page.get_by_role("link", name="Start from a file or table").click()
    page.get_by_label("File", exact=True).set_input_files(server.folder / "Orders March.xlsx")

    expect(page.locator("#preview")).to_contain_text("Müller & Söhne")
    page.get_by_label("Adds rows").check()
    expect(cell(page, 2, "Type")).to_have_value("text")
    cell(page, 4, "Name").fill("net")
    cell(page, 4, "Currency field").fill("Currency")
    cell(page, 5, "Name").fill("waers")
    page.locator(".field-table tbody tr").nth(1).get_by_label("Remove this field").click()
    page.get_by_role("button", name="Create and activate").click()

    page.get_by_role("button", name="Start load").click()
    expect(page.locator("#overall")).to_contain_text("Green")
    assert server.query(
        "SELECT Order_no, Cost_centre, Ordered_on, net, waers FROM orders_march ORDER BY 1"
    ) == [
        ("000017", "0100", "2024-03-02", "1234.50", "EUR"),
        ("000018", "4711", "2024-03-04", "0.30", "GBP"),
    ]

    page.goto("/sources/orders_march_source/")
    page.get_by_label("Or upload a file").set_input_files(
        {"name": "april.csv", "mimeType": "text/csv", "buffer": b"x\n"}
    )
    expect(page.get_by_label("Path or pattern")).to_have_value(re.compile("/april.csv$"))
    page.get_by_role("button", name="Activate").click()
    expect(page.locator("#state")).to_contain_text("Active, version 2")


def test_an_extractor_is_written_checked_and_activated(page):
    page.goto("/sources/")
    page.get_by_role("link", name="Write an extractor").click()
    page.locator("#id_name").fill("shops")
    page.evaluate("code => id_extractor.editor.setValue(code, -1)", CODE)
    page.get_by_role("button", name="Add field").click()
    page.keyboard.type("NET")
    cell(page, 2, "Type").fill("dec(9,2)")
    page.get_by_role("button", name="Save and check").click()

    page.get_by_label("Records in a package").fill("2")
    page.get_by_label("Packages to read").fill("2")
    page.get_by_role("button", name="Add selection").click()
    page.get_by_label("Sign").select_option("Exclude")
    page.get_by_label("Value", exact=True).fill("2")
    page.get_by_role("button", name="Extract").click()
    expect(page.locator("#records tbody td:last-child")).to_have_text(["0.13", "0.375", "0.50", "0.63"])
    expect(page.locator("#records tr.red")).to_contain_text("<b>Shop 3</b>")
    expect(page.locator("#log")).to_contain_text('Package 1, record 2: Field ID: "n/a" is not a number')
    expect(page.locator("#log")).to_contain_text("page 1 of the service")

    page.get_by_role("link", name="Edit the source").click()
    page.get_by_role("button", name="Activate").click()
    expect(page.locator("#state")).to_contain_text("Active, version 1")


def test_a_table_of_300_fields_is_searched_pasted_into_and_saved(page, server):
    fields = {f"FIELD_{number}": "char(10)" for number in range(1, 301)}
    source = {"type": "sql", "connection": "erp", "table": "wide", "key": ["FIELD_2"], "fields": fields}
    server.apply({"connections": {"erp": {"url": "sqlite:///erp.db"}}, "sources": {"wide": source}})
    page.goto("/sources/wide/")
    cell(page, 0, "Key").check()
    page.locator("[data-field-table] [type=search]").fill("field_300")
    expect(page.locator(".field-table tbody tr:visible")).to_have_count(1)
    cell(page, 299, "Name").evaluate("""input => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text", "NET\\tdec(9,2)\\tNet value\\r\\nDAY\\tdate\\r\\n");
        input.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
    }""")
    page.locator("[name=activate]").click()
    expect(page.locator("#state")).to_contain_text("Active, version 2")
    saved = yaml.safe_load(server.ok("export", "wide"))["sources"]["wide"]
    assert saved["key"] == ["FIELD_2", "FIELD_1"]
    assert list(saved["fields"].items())[298:] == [
        ("FIELD_299", "char(10)"),
        ("NET", {"type": "dec(9,2)", "label": "Net value"}),
        ("DAY", "date"),
    ]
