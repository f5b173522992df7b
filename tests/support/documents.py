"""Items with their headers, and a delta from the items into a target that looks up the header's region."""

from tests.support.orders import code

AMOUNT = "dec(15,2)"
ITEM = {"doc": "char(2)", "pos": "char(2)", "amount": AMOUNT}
HEADER = {"doc": "char(2)", "region": "char(2)", "note": "char(2)"}
REGION = "LOOKUP(headers.region, doc)"
CUBE = {"type": "cube", "key": ["region"], "fields": {"region": "char(2)", "amount": AMOUNT}}
ROWS = {"type": "standard", "key": ["doc", "pos"], "fields": ITEM | {"region": "char(2)"}}
JOURNAL = {"type": "append", "fields": ROWS["fields"]}


def flow(target=CUBE, rules=None, load=None, items="standard", **routines):
    """A rule that is None is left out."""
    fields = {"items": ITEM, "headers": HEADER}
    own = {name: REGION if name == "region" else name for name in target["fields"]} | (rules or {})
    own = {} if "expert_routine" in routines else {"rules": {n: rule for n, rule in own.items() if rule}}
    onward = {"source": "items", "target": "report"} | own | {n: code(each) for n, each in routines.items()}
    stores = {
        "items": {"type": items, "key": ["doc", "pos"], "fields": ITEM},
        "headers": {"type": "standard", "key": ["doc"], "fields": HEADER},
    }
    is_store = target["type"] in ("standard", "append", "cube")
    settings = {"transformation": "onward", "mode": "delta", "lookups": "follow"} | (load or {})
    return {
        "sources": {
            f"{name}_file": {"type": "file", "record_mode": "mode", "fields": own | {"mode": "char(1)"}}
            for name, own in fields.items()
        },
        "stores": stores | ({"report": target} if is_store else {}),
        "destinations": {} if is_store else {"report": target},
        "transformations": {
            name: {"source": f"{name}_file", "target": name, "rules": {f: f for f in own}}
            for name, own in fields.items()
        }
        | {"onward": onward},
        "loads": {name: {"transformation": name} for name in fields}
        | {"onward": {name: value for name, value in settings.items() if value is not None}},
    }


def green(request):
    assert request["light"] == "green", (request["holds"], request["messages"])
    return request


def items(loadlight, *lines):
    """Such as "1,1,10", or "1,1,,D"."""
    return _load(loadlight, "items", "doc,pos,amount,mode", lines)


def headers(loadlight, *lines):
    """Such as "1,EU", "1,EU,a" or "1,,,D"."""
    return _load(loadlight, "headers", "doc,region,note,mode", lines)


def _load(loadlight, load, head, lines):
    text = "".join(line + "," * (3 - line.count(",")) + "\n" for line in (head, *lines))
    return green(loadlight.run(load, text))["request"]


def start(loadlight, *arguments, **options):
    """Document 1 has 10 and 20 in EU, and document 2 has 70 in US."""
    loadlight.apply(arguments[0] if arguments and "loads" in arguments[0] else flow(*arguments, **options))
    headers(loadlight, "1,EU", "2,US")
    items(loadlight, "1,1,10", "1,2,20", "2,1,70")
    return fetch(loadlight)


def fetch(loadlight):
    return green(loadlight.run("onward"))


def totals(loadlight, store="report"):
    sql = f"SELECT region, sum(amount)::INT FROM {store} GROUP BY 1 HAVING sum(amount) <> 0"
    return {region: int(amount) for region, amount in loadlight.query(sql)}


def causes(request):
    return [(hold["id"], hold["number"]) for hold in request["holds"]]
