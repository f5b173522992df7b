import pytest

from tests.support import ledger

pytestmark = pytest.mark.usefixtures("real_worker")


@pytest.mark.parametrize(
    ("rows", "package_size"), [pytest.param(2000, 7, marks=pytest.mark.slow), (4000, 1000)]
)
def test_the_ledger_job_gives_its_figures(live, rows, package_size):
    ledger.run_job(live, rows, package_size)


def test_the_bikes_file_gives_its_figures(live, samples):
    fields = {
        "SALESORDERID": "char(10)",
        "SALESORDERITEM": "numc(10)",
        "NETAMOUNT": "dec(15,3)",
        "QUANTITY": "int",
        "DELIVERYDATE": "date",
    }
    live.apply(
        {
            "sources": {"file": {"type": "file", "fields": fields}},
            "stores": {"items": {"type": "standard", "key": list(fields)[:2], "fields": fields}},
            "transformations": {"t": {"source": "file", "target": "items", "rules": {f: f for f in fields}}},
            "loads": {"load": {"transformation": "t"}},
        }
    )
    assert live.run("load", samples / "bikes" / "SalesOrderItems.csv")["light"] == "green"
    totals = "count(*), sum(NETAMOUNT), sum(QUANTITY), year(max(DELIVERYDATE)), min(SALESORDERID)"
    assert live.query(f"SELECT {totals} FROM items") == [
        ("1930", "3224839.625", "10663", "2999", "0500000000")
    ]
