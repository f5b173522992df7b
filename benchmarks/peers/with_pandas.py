from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

KEY = ["company", "fiscal_year", "document", "item"]
TEXT = {"dtype": "str", "keep_default_na": False}
DOCUMENT_TYPES = {"SA": "G/L document", "KR": "Vendor invoice", "DR": "Customer invoice"}
THOUSANDTHS_OF_A_CENT = {"JPY": 1000, "KWD": 1}


def regions_of(centers: Path) -> pd.Series:
    return pd.read_csv(centers, **TEXT).set_index("KOSTL").REGION


def transformed(items: pd.DataFrame, regions: pd.Series) -> pd.DataFrame:
    items = items[(items.BUDAT != "00000000") | (items.RECORDMODE == "D")]
    cents = items.WRBTR.str.replace(".", "").replace("", "0").astype("int64[pyarrow]")
    factor = items.WAERS.map(THOUSANDTHS_OF_A_CENT).fillna(10).astype(int) * (1 - 2 * (items.SHKZG == "H"))
    amount = (cents * factor).astype(pd.ArrowDtype(pa.decimal128(19, 0))) * Decimal("0.001")
    columns = {
        "company": items.BUKRS,
        "fiscal_year": items.GJAHR,
        "document": items.BELNR.str.lstrip("0"),
        "item": items.BUZEI,
        "document_type": items.BLART.map(DOCUMENT_TYPES).fillna("(" + items.BLART + ")"),
        "posting_date": pd.to_datetime(items.BUDAT, format="%Y%m%d").astype("date32[pyarrow]"),
        "entry_time": items.CPUTM.str[:2] + ":" + items.CPUTM.str[2:4] + ":" + items.CPUTM.str[4:],
        "account": items.HKONT.str.lstrip("0"),
        "cost_center": items.KOSTL.str.lstrip("0"),
        "region": items.KOSTL.map(regions).fillna(""),
        "country": items.LAND1,
        "value_type": items.VTYPE,
        "plan_actual": items.VTYPE.map({"010": "A", "020": "P"}).fillna(""),
        "amount": amount.astype(pd.ArrowDtype(pa.decimal128(18, 3))),
        "currency": items.WAERS,
        "item_text": items.SGTXT,
        "is_deleted": items.RECORDMODE == "D",
    }
    return pd.DataFrame(columns)


def load(items: Path, centers: Path, folder: Path) -> None:
    stored = folder / "ledger.parquet"
    rows = transformed(pd.read_csv(items, **TEXT), regions_of(centers))
    if stored.exists():
        rows = pd.concat([pd.read_parquet(stored).assign(is_deleted=False), rows])
    rows = rows.drop_duplicates(KEY, keep="last")
    rows[~rows.is_deleted].drop(columns="is_deleted").to_parquet(stored, index=False)


def ledger(database: duckdb.DuckDBPyConnection, folder: Path) -> duckdb.DuckDBPyRelation:
    return database.read_parquet(str(folder / "ledger.parquet"))
