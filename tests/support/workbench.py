"""A flow with every kind of object, and filling in forms as a browser does."""

import json
import re

from tests.support.orders import start_routine

TRADE = {
    "connections": {"erp": "sqlite:////nowhere/erp.db"},
    "meanings": {"states": {"type": "mapping", "values": {"O": "Open"}}},
    "conversions": {"loud": {"input": "TOLOWER(VALUE)", "output": "TOUPPER(VALUE)"}},
    "infoobjects": {"client": {"type": "char(6)", "master_data": "clients"}},
    "libraries": {"tools": "def same(text):\n    return text\n"},
    "sources": {
        "sales_table": {
            "type": "sql",
            "connection": "erp",
            "table": "sales",
            "fields": {
                "ID": "int",
                "CLIENT": {"infoobject": "client"},
                "STATE": {"type": "char(1)", "meaning": "states", "conversion": "LOUD"},
                "PRICE": "dec(9,2)",
                "COUNT": "int",
                "DAY": "date",
            },
        }
    },
    "infosources": {"neutral": {"fields": {"id": "int", "total": "dec(15,2)"}}},
    "stores": {
        "clients": {
            "type": "standard",
            "key": ["client"],
            "fields": {"client": {"infoobject": "client"}, "city": "text"},
        },
        "sales": {
            "type": "standard",
            "key": ["id"],
            "fields": {"id": "int", "total": "dec(15,2)", "city": "text", "note": "text", "day": "date"},
        },
    },
    "destinations": {
        "report": {"type": "file", "path": "/nowhere/report.csv", "fields": {"id": "int", "sum": "dec(15,2)"}}
    },
    "transformations": {
        "inbound": {
            "source": "sales_table",
            "target": "sales",
            "start_routine": start_routine("""
                source_package["PRICE"] = source_package.PRICE.where(source_package.STATE != "X")
                return source_package
            """),
            "rules": {
                "id": "ID",
                "total": "PRICE * COUNT",
                "city": "CLIENT.city",
                "note": "lookup(Clients.city, CLIENT) & 'clients' &\n"
                " MEANING(STATE, states) & loud_out(STATE)",
                "day": "DAY",
            },
        },
        "outbound": {"source": "sales", "target": "neutral", "rules": {"id": "id", "total": "total"}},
        "to_report": {"source": "neutral", "target": "report", "rules": {"id": "id", "sum": "-total"}},
    },
    "loads": {
        "load_sales": {"transformation": "inbound", "schedule": "0 2 * * *"},
        "export": {"transformation": ["outbound", "to_report"]},
    },
    "chains": {
        "nightly": {"steps": {"first": "load_sales", "then": {"load": "export", "on_green": "first"}}}
    },
}
OBJECTS = [(kind, name) for kind, objects in TRADE.items() for name in objects]


def activate(client, address, **changes):
    """Sends the form with what it shows, and these changes."""
    page = client.get(address)
    shown = {}
    for field in page.context["form"]:
        choices = getattr(field.field, "choices", None)
        value = field.value() if field.value() is not None or not choices else choices[0][0]
        if value is not None and value is not False:
            shown[field.name] = value
    base = re.search(r'name="base" value="([^"]*)"', page.text)[1]
    return client.post(address, shown | {"base": base, "activate": "1"} | changes)


def table(*rows):
    return json.dumps({"rows": rows})


def rename(client, kind, name, to):
    return client.post(f"/objects/{kind}/{name}/rename/", {"name": to})
