"""Reading pages as a person would, and the flow that the monitor's tests run."""

import html
import re

from django.utils.html import strip_tags

CHECK = """\
def rule(source_fields, ctx):
    if source_fields.DIVISION == "99":
        raise Abort("Division 99 is closed")
    if source_fields.DIVISION == "20":
        ctx.monitor.warning("Division {DIVISION} is unusual", id="ZDIV", number=7)
    return source_fields.DIVISION
"""


def orders_flow(check=CHECK, **load):
    fields = {"ID": "char(20)", "DIVISION": "char(2)", "AMOUNT": {"type": "dec(20,2)", "currency": "CUR"}}
    fields["CUR"] = "char(3)"
    rules = {"ID": "ID", "DIVISION": {"routine": check}, "AMOUNT": "AMOUNT", "CUR": "CUR"}
    return {
        "sources": {"order_file": {"type": "file", "path": "orders.csv", "fields": fields}},
        "stores": {"orders": {"type": "standard", "key": ["ID"], "fields": fields}},
        "transformations": {"to_orders": {"source": "order_file", "target": "orders", "rules": rules}},
        "loads": {"load_orders": {"transformation": "to_orders", "package_size": 2} | load},
    }


def orders(*rows):
    return "\n".join(["ID,DIVISION,AMOUNT,CUR", *rows, ""])


def words(markup):
    if not isinstance(markup, str):
        assert markup.status_code == 200
        markup = markup.text
    return " ".join(html.unescape(strip_tags(re.sub(r"(</(?:t[dh]|d[dt]|span|b)>)", r"\1 ", markup))).split())


def table_rows(response, part="tbody"):
    body = re.search(f"<{part}>(.*?)</{part}>", response.text, re.DOTALL)
    return [words(row) for row in re.findall(r"<tr.*?</tr>", body[1], re.DOTALL)] if body else []


def opened(client, url):
    """The markup of a page, with that of every node that opens by itself."""
    markup = client.get(url).text
    below = re.findall(r'<details [^>]* open\b.*?data-url="([^"]+)"', markup, re.DOTALL)
    return markup + "".join(opened(client, html.unescape(each)) for each in below)
