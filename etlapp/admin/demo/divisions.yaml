format: 1

sources:
  sales_order_file:
    type: file
    path: sales_orders.csv
    fields:
      VBELN: {type: char(10), conversion: ALPHA, label: Sales order}
      SPART: {type: char(2), label: Division}
      AUDAT: {type: date, label: Order date}
      NETWR: {type: "dec(15,2)", currency: WAERK, label: Net value}
      WAERK: {type: char(5), label: Currency}

stores:
  sales_orders:
    type: standard
    key: [sales_order]
    fields:
      sales_order: char(10)
      division: char(2)
      order_date: date
      net_value: {type: "dec(15,2)", currency: currency}
      currency: char(5)

transformations:
  sales_orders_strict:
    source: sales_order_file
    target: sales_orders
    start_routine: |
      def start_routine(source_package, ctx):
          invalid = source_package[source_package.SPART != "10"]
          ctx.monitor.error("Error - Invalid Division", id="ZZZ", number=1, records=invalid)
          if len(invalid):
              raise Abort("Only division 10 may be loaded.")
    rules:
      sales_order: ALPHA_OUT(VBELN)
      division: SPART
      order_date: AUDAT
      net_value: NETWR
      currency: WAERK

  sales_orders_lenient:
    source: sales_order_file
    target: sales_orders
    rules:
      sales_order: ALPHA_OUT(VBELN)
      division:
        routine: |
          def rule(source_fields, ctx):
              if source_fields.SPART != "10":
                  ctx.monitor.warning("Order {VBELN} is in division {SPART}, not 10", id="ZZZ", number=2)
              return source_fields.SPART
      order_date: AUDAT
      net_value: NETWR
      currency: WAERK

loads:
  load_orders_strict:
    transformation: sales_orders_strict
    package_size: 4
  load_orders_lenient:
    transformation: sales_orders_lenient
    package_size: 4
