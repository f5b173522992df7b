"""Write the ledger job's input files and the figures that a correct load must give.

    python -m etlapp.admin.demo.make_ledger FOLDER [--rows 2000000] [--seed 1]

The figures are worked out here, record by record with `decimal`, so they share no code with the
product. ledger.yaml beside this file is the job.
"""

import argparse
import csv
import json
import random
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

COMPANIES = {"1000": "EUR", "2000": "USD", "3000": "JPY", "4000": "KWD", "5000": "NAD"}
COUNTRIES = {"1000": "DE", "2000": "US", "3000": "JP", "4000": "KW", "5000": "NA"}
CURRENCY_DECIMALS = {"JPY": 0, "KWD": 3}
DOCUMENT_TYPES = {"SA": "G/L document", "KR": "Vendor invoice", "DR": "Customer invoice"}
PLAN_ACTUAL = {"010": "A", "020": "P"}
COST_CENTERS = 5000
KEY_LENGTH = 4
WORDS = ["rent", "freight", "licence", "Büro", "repair", "travel"]
WORDS += ["pièces", "interest", "accrual", "parts,", "spare"]
DAYS = [(date(2026, 1, 1) + timedelta(n)).strftime("%Y%m%d") for n in range(365)]


class Item(NamedTuple):
    BUKRS: str
    GJAHR: str
    BELNR: str
    BUZEI: str
    BLART: str
    BUDAT: str
    CPUTM: str
    HKONT: str
    KOSTL: str
    LAND1: str
    VTYPE: str
    SHKZG: str
    WRBTR: str
    WAERS: str
    SGTXT: str
    RECORDMODE: str


def amount(rng: random.Random) -> str:
    cents = rng.randrange(1, 10_000_000)
    return f"{cents // 100}.{cents % 100:02}"


def initial_items(rows: int, rng: random.Random) -> Iterator[Item]:
    companies = list(COMPANIES)
    for n in range(rows):
        company = companies[n // 4 % len(companies)]
        yield Item(
            BUKRS=company,
            GJAHR="2026",
            BELNR=f"{100_000_000 + n // 4:010}",
            BUZEI=f"{n % 4 + 1:03}",
            BLART=rng.choice(["SA", "SA", "KR", "DR", "ZX"]),
            BUDAT="00000000" if rng.random() < 0.01 else DAYS[n * 365 // rows],
            CPUTM=f"{rng.randrange(24):02}{rng.randrange(60):02}{rng.randrange(60):02}",
            HKONT=f"{400_000 + rng.randrange(800):010}",
            KOSTL=f"{1000 + rng.randrange(COST_CENTERS + 100):010}",
            LAND1=COUNTRIES[company],
            VTYPE=rng.choice(["010", "010", "010", "020", "060"]),
            SHKZG=rng.choice("SH"),
            WRBTR=amount(rng),
            WAERS=COMPANIES[company],
            SGTXT=f"{rng.choice(WORDS)} {rng.choice(WORDS)} {rng.randrange(100_000)}",
            RECORDMODE="",
        )


def changes(item: Item, rng: random.Random) -> list[Item]:
    """What the delta file holds for one item, in the order in which it happened."""
    luck = rng.random()
    if luck < 0.06:
        return [item._replace(WRBTR=amount(rng))]
    if luck < 0.07:
        return [item._replace(WRBTR=amount(rng)), item._replace(WRBTR=amount(rng))]
    if luck < 0.08:
        return [item._replace(**dict.fromkeys(Item._fields[KEY_LENGTH:-1], ""), RECORDMODE="D")]
    if luck < 0.09:
        return [item._replace(GJAHR="2027")]
    return []


def region(cost_center: int) -> str:
    return f"R{cost_center % 12:02}" if cost_center < 1000 + COST_CENTERS else ""


class Figures:
    """Totals over the active table."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.amounts: dict[str, Decimal] = dict.fromkeys(COMPANIES.values(), Decimal(0))

    def add(self, item: Item) -> None:
        if item.BUDAT == "00000000" or item.RECORDMODE == "D":
            return
        value = Decimal(item.WRBTR).scaleb(2 - CURRENCY_DECIMALS.get(item.WAERS, 2))
        self.amounts[item.WAERS] += -value if item.SHKZG == "H" else value
        self.counts["records"] += 1
        self.counts[f"plan_actual={PLAN_ACTUAL.get(item.VTYPE, '')}"] += 1
        self.counts[f"document_type={DOCUMENT_TYPES.get(item.BLART, f'({item.BLART})')}"] += 1
        self.counts[f"region={region(int(item.KOSTL))}"] += 1
        self.counts[f"country={item.LAND1}"] += 1

    def as_json(self) -> dict[str, object]:
        return {
            "counts": dict(sorted(self.counts.items())),
            "amount_by_currency": {key: f"{value:.3f}" for key, value in self.amounts.items()},
        }


def write(folder: Path, rows: int, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(seed)
    after_initial, after_delta = Figures(), Figures()
    with (
        (folder / "initial.csv").open("w", newline="", encoding="utf-8") as initial_file,
        (folder / "delta.csv").open("w", newline="", encoding="utf-8") as delta_file,
    ):
        initial, delta = csv.writer(initial_file), csv.writer(delta_file)
        initial.writerow(Item._fields)
        delta.writerow(Item._fields)
        for item in initial_items(rows, rng):
            later = changes(item, rng)
            initial.writerow(item)
            delta.writerows(later)
            after_initial.add(item)
            for last in {version.GJAHR: version for version in [item, *later]}.values():
                after_delta.add(last)
    with (folder / "cost_centers.csv").open("w", newline="", encoding="utf-8") as file:
        centers = range(1000, 1000 + COST_CENTERS)
        csv.writer(file).writerows([("KOSTL", "REGION"), *((f"{c:010}", region(c)) for c in centers)])
    figures = {"after_initial": after_initial.as_json(), "after_delta": after_delta.as_json()}
    (folder / "expected.json").write_text(json.dumps(figures, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the ledger job's files.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    write(options.folder, options.rows, options.seed)
