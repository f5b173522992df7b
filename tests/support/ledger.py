"""The ledger job, checked against the figures that its generator works out by itself."""

import json
from pathlib import Path

from etlapp.admin.demo import make_ledger

FLOW = Path(make_ledger.__file__).with_name("ledger.yaml").read_text(encoding="utf-8")


def prepare(loadlight, rows, package_size=None, flow=FLOW):
    """Writes the files, applies the flow and loads the cost centers. Gives the expected figures."""
    make_ledger.write(loadlight.folder, rows, seed=1)
    loadlight.apply(flow + (f"    package_size: {package_size}\n" if package_size else ""))
    assert loadlight.run("load_cost_centers")["light"] == "green"
    return json.loads((loadlight.folder / "expected.json").read_text())


def figures(loadlight, store="ledger"):
    groups = " UNION ALL ".join(
        f"SELECT '{field}=' || {field}, count(*) FROM {store} GROUP BY 1"
        for field in ("plan_actual", "document_type", "region", "country")
    )
    counts = loadlight.query(f"SELECT 'records', count(*) FROM {store} UNION ALL {groups}")
    return {
        "counts": {name: int(count) for name, count in counts},
        "amount_by_currency": amounts(loadlight, store),
    }


def amounts(loadlight, table):
    return dict(loadlight.query(f"SELECT currency, sum(amount) FROM {table} GROUP BY 1"))


def run_job(loadlight, rows, package_size=None):
    expected = prepare(loadlight, rows, package_size)
    initial = loadlight.run("load_ledger")
    assert (initial["state"], initial["records"]["read"]) == ("published", rows)
    assert initial["records"]["written"] == expected["after_initial"]["counts"]["records"]
    assert figures(loadlight) == expected["after_initial"]
    assert loadlight.run("load_ledger", loadlight.folder / "delta.csv")["state"] == "published"
    assert figures(loadlight) == expected["after_delta"]
    assert amounts(loadlight, "ledger__changes") == expected["after_delta"]["amount_by_currency"]
