"""Tries the changes to pandas, as another release may no longer call the private methods they replace."""

from decimal import Decimal

import pandas as pd
import pyarrow as pa

from etlcore.routines.runtime.values import to_series

_AMOUNTS = [Decimal("10.05"), Decimal("0.10"), None]
_ANSWERS = {
    "(amount * 0.3)[0]": Decimal("3.015"),
    "amount.round(1)[0]": Decimal("10.1"),
    "amount.fillna(0.125)[2]": Decimal("0.125"),
    "amount.cumsum()[1]": Decimal("10.15"),
    "amount.mean()": Decimal("5.075"),
    "amount.median()": Decimal("5.075"),
    "amount.rolling(2).sum()[1]": Decimal("10.15"),
    "(amount != 10.05).tolist()": [False, True, True],
    "(code == 10)[0]": True,
}


def first_wrong_answer() -> str | None:
    columns = {"amount": pa.array(_AMOUNTS, pa.decimal128(15, 2)), "code": pa.array(["010"])}
    for question, right in _ANSWERS.items():
        answer = eval(question, {name: to_series(column) for name, column in columns.items()})
        if answer is pd.NA or answer != right:
            return f"{question} gives {answer!r}, not {right}"
    return None
