"""A small flow to try changes on."""

FLOW = """
format: 1
sources:
  bills:
    type: file
    path: bills.csv
    fields:
      BELNR: char(10)
      KIND: char(1)
      AMOUNT: {type: "dec(15,2)", currency: WAERS}
      WAERS: char(5)
stores:
  ledger:
    type: standard
    key: [document]
    fields:
      document: char(10)
      kind: char(5)
      amount: {type: "dec(18,3)", currency: currency}
      currency: char(5)
transformations:
  post:
    source: bills
    target: ledger
    rules:
      document: ALPHA_OUT(BELNR)
      kind: KIND
      amount: CURRENCY_SHIFT(AMOUNT, WAERS)
      currency: WAERS
loads:
  load_bills: {transformation: post, package_size: 2}
"""
BILLS = """
BELNR,KIND,AMOUNT,WAERS
0100000042,A,10.05,JPY
0100000043,B,20.00,EUR
0100000044,A,0.01,EUR
"""
