format: 1

meanings:
  statuses:
    type: domain
    values:
      010: Open
      NO: Not ordered

libraries:
  notes: |
    def shout(text):
        return text.upper()

infoobjects:
  customer: {type: char(6), label: Customer, master_data: customers}

sources:
  order_file:
    type: file
    path: orders.csv
    fields:
      ID: {type: char(8), conversion: ALPHA}
      CUSTOMER: {infoobject: customer}
      STATUS: {type: char(3), meaning: statuses}
      DAY: date
      CLOCK: time
      AMOUNT: {type: "dec(9,2)", currency: CURRENCY}
      CURRENCY: char(5)
      WEIGHT: {type: "dec(9,3)", unit: UNIT}
      UNIT: char(3)

stores:
  customers:
    type: standard
    key: [customer]
    fields:
      customer: {infoobject: customer}
      city: char(20)
  prices:
    type: standard
    key: [currency, status, until]
    valid_from: since
    valid_to: until
    fields:
      currency: char(5)
      status: char(3)
      until: date
      since: date
      band: char(10)
  orders:
    type: standard
    key: [id]
    fields:
      id: char(8)
      status: char(3)
      day: date
      clock: time
      amount: {type: "dec(9,2)", currency: currency}
      currency: char(5)
      total: dec(15,3)
      note: char(40)

transformations:
  to_orders:
    source: order_file
    target: orders
    start_routine: |
      import notes

      def start_routine(source_package, ctx):
          source_package["STATUS"] = source_package.STATUS.map(notes.shout)
          return source_package
    rules:
      id: ID
      amount: AMOUNT
      currency: CURRENCY

loads:
  load_orders:
    transformation: to_orders
