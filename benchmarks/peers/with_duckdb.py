from pathlib import Path

import duckdb

CHANGES = """
    CREATE TABLE changes AS
    SELECT BUKRS AS company, GJAHR AS fiscal_year, ltrim(BELNR, '0') AS document, BUZEI AS item,
        CASE BLART WHEN 'SA' THEN 'G/L document' WHEN 'KR' THEN 'Vendor invoice'
            WHEN 'DR' THEN 'Customer invoice' ELSE '(' || BLART || ')' END AS document_type,
        strptime(BUDAT, '%Y%m%d')::DATE AS posting_date,
        CPUTM[1:2] || ':' || CPUTM[3:4] || ':' || CPUTM[5:6] AS entry_time,
        ltrim(HKONT, '0') AS account, ltrim(items.KOSTL, '0') AS cost_center, coalesce(REGION, '') AS region,
        LAND1 AS country, VTYPE AS value_type,
        CASE VTYPE WHEN '010' THEN 'A' WHEN '020' THEN 'P' ELSE '' END AS plan_actual,
        (WRBTR::DECIMAL(13, 2) * CASE WAERS WHEN 'JPY' THEN 100 WHEN 'KWD' THEN 0.1 ELSE 1 END::DECIMAL(4, 1)
            * CASE SHKZG WHEN 'H' THEN -1 ELSE 1 END)::DECIMAL(18, 3) AS amount,
        WAERS AS currency, SGTXT AS item_text, RECORDMODE AS mode, line
    FROM read_csv($items, all_varchar = true) WITH ORDINALITY AS items(
        BUKRS, GJAHR, BELNR, BUZEI, BLART, BUDAT, CPUTM, HKONT, KOSTL, LAND1, VTYPE, SHKZG, WRBTR, WAERS,
        SGTXT, RECORDMODE, line)
    LEFT JOIN read_csv($centers, all_varchar = true) AS centers ON centers.KOSTL = items.KOSTL
    WHERE BUDAT <> '00000000' OR RECORDMODE = 'D'"""
KEY = "company, fiscal_year, document, item"


def load(items: Path, centers: Path, folder: Path) -> None:
    stored = folder / "ledger.parquet"
    with duckdb.connect() as database:
        database.execute(CHANGES, {"items": str(items), "centers": str(centers)})
        rows = f"""
            SELECT * EXCLUDE (mode, line) FROM changes
            WHERE mode IS DISTINCT FROM 'D' AND line IN (SELECT max(line) FROM changes GROUP BY {KEY})"""
        if stored.exists():
            ledger(database, folder).create_view("stored")
            rows += f" UNION ALL SELECT stored.* FROM stored ANTI JOIN changes USING ({KEY})"
        database.sql(rows).to_parquet(str(folder / "next.parquet"))
    (folder / "next.parquet").replace(stored)


def ledger(database: duckdb.DuckDBPyConnection, folder: Path) -> duckdb.DuckDBPyRelation:
    return database.read_parquet(str(folder / "ledger.parquet"))
