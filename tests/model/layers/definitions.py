"""Items, headers and cost centres in three layers, with each kind of lookup and each kind of target."""

from dataclasses import dataclass, field

AMOUNT = "dec(15,2)"
ITEM = {"doc": "char(4)", "pos": "char(2)", "centre": "char(2)", "status": "char(1)", "amount": AMOUNT}
COPIED = {name: name for name in ("doc", "pos", "centre")}
REGION = "LOOKUP(headers.region, doc)"

BY_LOOKUP = """
def end_routine(result_package, ctx):
    result_package["region"] = ctx.lookup("headers", "region", result_package["doc"])
    return result_package
"""
BY_READ = """
def expert_routine(source_package, ctx):
    centres = ctx.read("centres", matching=source_package[["centre"]])
    rows = source_package.merge(centres, on="centre", how="left")
    rows["division"] = rows["division"].fillna("")
    rows["amount"] = rows["amount"] * {factor}
    rows["count"] = 1
    return rows[["region", "division", "amount", "count", "RECORD"]]
"""
BY_SQL = """
SELECT coalesce(region, '') AS region, sum(amount) * {factor} AS amount, count(*) AS count,
min(RECORD) AS RECORD
FROM source_package LEFT JOIN headers USING (doc) GROUP BY 1
"""

# Each load with its source and its target.
FILE_LOADS = {
    "load_items": ("item_files", "items"),
    "load_inbox": ("item_files", "inbox"),
    "load_headers": ("header_files", "headers"),
    "load_centres": ("centre_files", "centres"),
    "load_postings": ("posting_files", "postings"),
    "load_stock": ("posting_files", "stock"),
}
DELTAS = {
    "enrich": ("items", "enriched"),
    "move": ("items", "by_region"),
    "total": ("items", "totals"),
    "note": ("items", "journal"),
    "collect": ("items", "collected"),
    "pick": ("inbox", "latest"),
    "summarise": ("enriched", "summary"),
    "report": ("summary", "reported"),
    "pass_on": ("postings", "posted"),
}


def store(kind, key, **fields):
    return {"type": kind, "key": key, "fields": fields}


STORES = {
    "items": store("standard", ["doc", "pos"], **ITEM),
    "inbox": store("append", ["doc", "pos"], **ITEM),
    "headers": store("standard", ["doc"], doc="char(4)", region="char(2)", note="char(2)"),
    "centres": store("standard", ["centre"], centre="char(2)", division="char(2)"),
    "postings": store("cube", ["year", "centre"], year="char(4)", centre="char(2)", amount=AMOUNT),
    "stock": store("append", [], year="char(4)", centre="char(2)", amount=AMOUNT),
    "enriched": store(
        "standard",
        ["doc", "pos"],
        doc="char(4)",
        pos="char(2)",
        centre="char(2)",
        region="char(2)",
        amount=AMOUNT,
    ),
    "by_region": store(
        "standard", ["region", "doc", "pos"], region="char(2)", doc="char(4)", pos="char(2)", amount=AMOUNT
    ),
    "totals": store("standard", ["region"], region="char(2)", amount=AMOUNT, largest=AMOUNT),
    "journal": store("append", [], region="char(2)", doc="char(4)", amount=AMOUNT),
    "collected": store("cube", ["region"], region="char(2)", amount=AMOUNT, count="int"),
    "latest": store(
        "standard", ["doc", "pos"], doc="char(4)", pos="char(2)", region="char(2)", amount=AMOUNT
    ),
    "summary": store(
        "cube", ["region", "division"], region="char(2)", division="char(2)", amount=AMOUNT, count="int"
    ),
    "reported": store(
        "standard", ["region", "division"], region="char(2)", division="char(2)", amount=AMOUNT
    ),
    "posted": store("standard", ["year", "centre"], year="char(4)", centre="char(2)", amount=AMOUNT),
}


@dataclass
class Definitions:
    factors: dict = field(default_factory=lambda: dict.fromkeys([*FILE_LOADS, *DELTAS], 1))
    year: str = ""  # The snapshot's filter.
    package_size: int = 3

    def flow(self):
        def file(fields, **more):
            return {"type": "file", "fields": fields} | more

        settings = {"package_size": self.package_size, "max_deleted_percent": 100}
        loads = {name: {"transformation": name} | settings for name in FILE_LOADS}
        loads |= {
            name: {"transformation": name, "mode": "delta", "lookups": "follow"} | settings for name in DELTAS
        }
        loads["enrich"]["filter"] = {"status": [{"low": "O"}]}
        loads["load_stock"] |= {
            "mode": "snapshot",
            "filter": {"year": [{"low": self.year}]} if self.year else {},
        }
        for name in ("load_inbox", "load_postings"):
            loads[name]["repeats"] = "allow"
        ends = {name: {"source": s, "target": t} for name, (s, t) in (FILE_LOADS | DELTAS).items()}
        return {
            "sources": {
                "item_files": file(ITEM | {"mode": "char(1)"}, record_mode="mode"),
                "header_files": file(STORES["headers"]["fields"] | {"mode": "char(1)"}, record_mode="mode"),
                "centre_files": file(STORES["centres"]["fields"]),
                "posting_files": file(STORES["postings"]["fields"]),
            },
            "stores": STORES,
            "transformations": {name: own | self._rules(name, own["target"]) for name, own in ends.items()},
            "loads": loads,
        }

    def _rules(self, load, target):
        factor = self.factors[load]
        amount, fields = f"amount * {factor}", STORES[target]["fields"]
        rules = {name: name for name in fields} | ({"amount": amount} if "amount" in fields else {})
        match load:
            case "collect":
                return {"expert_routine": {"sql": BY_SQL.format(factor=factor)}}
            case "summarise":
                return {"expert_routine": BY_READ.format(factor=factor)}
            case "move":
                del rules["region"]
                return {"rules": rules, "end_routine": BY_LOOKUP, "end_routine_fields": ["region"]}
            case "total":
                rules["amount"] = {"formula": amount, "aggregation": "sum"}
                rules["largest"] = {"formula": "amount", "aggregation": "max"}
        return {"rules": rules | ({"region": REGION} if load in ("enrich", "total", "note", "pick") else {})}
