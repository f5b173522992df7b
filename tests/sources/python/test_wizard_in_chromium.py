from datetime import date

import xlsxwriter
from playwright.sync_api import expect


def workbook(path, sheets, merged=()):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy"}) as book:
        money = book.add_format({"num_format": "#,##0.00"})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for cells in merged if name != "Notes" else ():
                sheet.merge_range(cells, "")
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row[:-1])
                if row:
                    sheet.write(number, len(row) - 1, row[-1], None if isinstance(row[-1], str) else money)
    return path


def postings(path, month, first, second):
    rows = [[f"Postings of month {month}"], [], ["Posted on", "Cost centre", "Text", "Amount"]]
    for centre, amounts in (first, second):
        rows += [[date(2024, month, day), centre, f"Bill {day}", each] for day, each in enumerate(amounts, 1)]
        rows.append([f"Total {centre}", None, None, sum(amounts)])
    rows += [["Grand total", None, None, sum(first[1] + second[1])], [], ["Prepared by Controlling"]]
    return workbook(path, {"Report": rows})


def start(page, path):
    page.goto("/sources/-/start/")
    page.get_by_label("File", exact=True).set_input_files(path)


def load_both(page, february):
    page.get_by_role("button", name="Start load").click()
    expect(page.locator("#overall")).to_contain_text("Green")
    page.go_back()
    page.get_by_label("Read another file this time").set_input_files(february)
    page.get_by_role("button", name="Start load").click()
    expect(page.locator("#overall")).to_contain_text("Green")


def test_three_unlike_workbooks_load_right_in_january_and_february(page, server):
    folder, create = server.folder, page.get_by_role("button", name="Create and activate")
    start(page, postings(folder / "postings.xlsx", 1, (4000, [100, 250]), (4100, [70, 30, 15])))
    expect(page.locator("#preview .tag")).to_have_text(
        [f"Left out: {kind}" for kind in ("title", "subtotal", "subtotal", "total", "note")]
    )
    expect(page.locator(".control-total")).to_contain_text("465")
    page.get_by_label("Adds rows").check()
    create.dblclick()
    load_both(page, postings(folder / "postings.xlsx", 2, ("0400", [10.25, 5.5]), (4000, [1.01, 2, 4])))
    assert server.query("SELECT Cost_centre, sum(Amount) FROM postings GROUP BY 1 ORDER BY 1") == [
        ("0400", "15.75"),
        ("4000", "357.01"),
        ("4100", "115.00"),
    ]

    header, notes = ["Region", "Shop no", "Budget"], [["Ask Kim"], ["Draft"]]
    january = [header, ["North", 1, 100], [None, 2, 200], ["South", 3, 450]]
    start(page, workbook(folder / "budgets.xlsx", {"Jan": january, "Notes": notes}, ["A2:A3"]))
    page.get_by_label("Updates rows by a key").check()
    page.get_by_role("button", name="Take that as the key").click()
    create.click()
    february = [header, ["South", 3, 400.5], [None, 4, 50]]
    load_both(page, workbook(folder / "budgets feb.xlsx", {"Feb": february}, ["A2:A3"]))
    assert server.query("SELECT Region, sum(Budget) FROM budgets GROUP BY 1 ORDER BY 1") == [
        ("North", "300.00"),
        ("South", "450.50"),
    ]

    header = ["Account", "Name", 2024]
    january = [header, [1200, "Bank", 900], [1200, "Bank", 900], [1400, "Debtors", -35]]
    start(page, workbook(folder / "balances.xlsx", {"List": january}))
    page.get_by_label("Replaces everything").check()
    create.click()
    february = [["As of February"], header, [1600, "Creditors", -12.5], [1200, "Bank", 80]]
    load_both(page, workbook(folder / "balances 2.xlsx", {"List": february}))
    assert server.query("SELECT Account, COLUMN_2024 FROM balances ORDER BY 1") == [
        ("1200", "80.00"),
        ("1600", "-12.50"),
    ]


def test_fixed_width_columns_are_marked_by_mouse_and_keyboard(page, server):
    start(
        page,
        server.write("bank.txt", "Acct  CyDK     Amount\n4000  EUS       12.50\n0410  USH     1300.00\n"),
    )
    ruled, names = page.get_by_role("slider"), page.locator("#preview th:nth-child(n+3)")
    expect(names).to_have_text(["Acct", "CyDK", "Amount"])
    page.get_by_label("Name", exact=True).first.fill("bank_lines")
    ruled.click(position={"x": ruled.bounding_box()["width"] * 7 / 30, "y": 50})
    for key in ("Space", "ArrowRight", "Space"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Read it with these columns").click()
    expect(names).to_have_text(["Acct", "Cy", "DK", "Amount"])
    expect(page.get_by_label("Position", exact=True).nth(1)).to_have_value("7-8")
    expect(page.get_by_label("Name", exact=True).first).to_have_value("bank_lines")
