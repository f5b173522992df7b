"""Routines as people write them. Items have a document and a cost centre; documents have a customer."""

from tests.following.bench import function


def field(body, **more):
    return {"result": {"routine": function("rule", body)}, **more}


def expert(body):
    return {
        "expert_routine": function("expert_routine", f"{body}\nreturn package[['id', 'result', 'RECORD']]")
    }


def sql(text):
    return {"expert_routine": {"sql": text}}


MEMO = """
seen = {}
def name(ctx, centre):
    if centre not in seen:
        seen[centre] = ctx.lookup("centres", "name", centre)
    return seen[centre]
"""
HEADERS = "heads = ctx.read('headers', matching={}, columns=['doc', 'customer'])\n"
MERGE = "package = package.merge(heads, on='doc', how='left')\n"
AS_RESULT = "package['result'] = package.customer.fillna('')"
REGION = "ctx.lookup('customers', 'region', {})"

# Each gives the customer of the item's document.
OF_THE_CUSTOMER = {
    "field routine": field("return ctx.lookup('headers', 'customer', record.doc)"),
    "field routine with a computed key": field(
        "return ctx.lookup('headers', 'customer', record.doc.lower().upper())"
    ),
    "field routine with a formula": field("return ctx.formula('LOOKUP(headers.customer, d)', d=record.doc)"),
    "memo": field(
        "if record.doc not in seen:\n    seen[record.doc] = ctx.lookup('headers', 'customer', record.doc)\n"
        "return seen[record.doc]",
        global_part="seen = {}",
    ),
    "buffer of the start routine": field(
        "return buffer.get(record.doc, '')",
        global_part="buffer = {}",
        start_routine=function(
            "start_routine",
            HEADERS.format("package[['doc']]") + "buffer.update(zip(heads.doc, heads.customer))",
        ),
    ),
    "column": expert("package['result'] = ctx.lookup('headers', 'customer', package.doc)"),
    "column in a formula": expert(
        "package['result'] = ctx.formula('LOOKUP(headers.customer, d)', d=package.doc)"
    ),
    "sorted, with a computed key": expert(
        "package = package.sort_values('centre').reset_index(drop=True)\n"
        "package['result'] = ctx.lookup('headers', 'customer', package.doc.str.lower().str.upper())"
    ),
    "merge": expert(HEADERS.format("package[['doc']]") + MERGE + AS_RESULT),
    "distinct keys and merge": expert(
        HEADERS.format("package[['doc']].drop_duplicates()") + MERGE + AS_RESULT
    ),
    "list of keys": expert(HEADERS.format("{'doc': sorted(set(package.doc))}") + MERGE + AS_RESULT),
    "map": expert("package['result'] = package.doc.map(lambda doc: ctx.lookup('headers', 'customer', doc))"),
    "loop": expert(
        "package['result'] = [ctx.lookup('headers', 'customer', row.doc) for row in package.itertuples()]"
    ),
    "end routine": {
        "result": "doc",
        "end_routine": function(
            "end_routine", "package['result'] = ctx.lookup('headers', 'customer', package.result)"
        ),
    },
    "meaning": {"result": "MEANING(doc, customer_of)"},
    "meaning in a field routine": field("return ctx.formula('MEANING(d, customer_of)', d=record.doc)"),
}
# Each gives the region of that customer.
OF_THE_REGION = {
    "chain in a field routine": field(
        f"return {REGION.format('''ctx.lookup('headers', 'customer', record.doc)''')}"
    ),
    "chain of columns": expert(
        f"package['result'] = {REGION.format('''ctx.lookup('headers', 'customer', package.doc)''')}"
    ),
    "chain after a merge": expert(
        HEADERS.format("package[['doc']]")
        + MERGE
        + f"package['result'] = {REGION.format('package.customer')}"
    ),
    "chain of reads": expert(
        HEADERS.format("package[['doc']].drop_duplicates()")
        + "heads = heads.merge(ctx.read('customers', matching=heads[['customer']]), on='customer')\n"
        + MERGE
        + "package['result'] = package.region.fillna('')"
    ),
}
# These may be followed more coarsely.
AWKWARD = {
    "memo for the centre and its parent": field(
        "return name(ctx, record.centre) + name(ctx, ctx.lookup('centres', 'parent', record.centre))",
        global_part=MEMO,
    ),
    "memo for two columns": field(
        "return name(ctx, record.centre) + name(ctx, record.partner)", global_part=MEMO
    ),
    "memo for a computed key": field(
        "return name(ctx, f'C{(int(record.centre[1:]) + 1) % 8}')", global_part=MEMO
    ),
    "memo with a default": field(
        "return name(ctx, record.centre if record.amount > 1 else 'C1')", global_part=MEMO
    ),
    "cache of functools": field(
        "return name(record.centre[:1] + str(record.amount % 8))",
        global_part="import functools\n@functools.cache\ndef name(key):\n"
        "    return ctx.lookup('centres', 'name', key)",
    ),
    "walk up a hierarchy": field(
        "centre, path = record.centre, ''\nfor _ in range(3):\n    path += name(ctx, centre)\n"
        "    centre = ctx.lookup('centres', 'parent', centre)\nreturn path",
        global_part=MEMO,
    ),
    "distinct parents": expert(
        "found = ctx.read('centres', matching={'centre': list(ctx.lookup('centres', 'parent', "
        "package.centre).unique())})\n"
        "package['result'] = ctx.lookup('centres', 'parent', "
        "package.centre).map(dict(zip(found.centre, found.name))).fillna('')"
    ),
    "distinct computed keys": expert(
        "def key():\n    return package.centre.map(lambda centre: f'C{(int(centre[1:]) + 3) % 8}')\n"
        "keys = key().drop_duplicates()\n"
        "package['result'] = key().map(dict(zip(keys, ctx.lookup('centres', 'name', keys))))"
    ),
    "keys sorted apart": expert(
        "keys = package.partner.sort_values().reset_index(drop=True)\n"
        "package['result'] = package.partner.map(dict(zip(keys, ctx.lookup('centres', 'name', keys))))"
    ),
    "two columns in one read": expert(
        "found = ctx.read('centres', matching={'centre': pd.concat([package.centre, "
        "package.partner]).unique()})\n"
        "names = dict(zip(found.centre, found.name))\n"
        "package['result'] = package.centre.map(names).fillna('') + package.partner.map(names).fillna('')"
    ),
    "some rows": expert(
        "package['result'] = ''\nlarge = package.amount > 4\n"
        "package.loc[large, 'result'] = ctx.lookup('headers', 'customer', package.doc[large].str.upper())"
    ),
    "filter by a lookup": expert(
        "package['result'] = ctx.lookup('headers', 'customer', package.doc)\n"
        "package = package[package.result > 'K1']"
    ),
    "inner merge": expert(
        HEADERS.format("package.doc") + "package = package.merge(heads, on='doc')\n" + AS_RESULT
    ),
    "constant key": expert("package['result'] = package.centre + ctx.lookup('centres', 'name', 'C1')"),
    "key of the global part": field(
        "return FIRST + record.centre", global_part="FIRST = ctx.lookup('centres', 'name', 'C1')"
    ),
    "whole store": expert("heads = ctx.read('headers')\n" + MERGE + AS_RESULT),
    "field outside the key": expert(
        "children = ctx.read('centres', matching={'parent': package.centre})\n"
        "package['result'] = package.centre.map(children.groupby('parent').name.max()).fillna('')"
    ),
    "caught fault": field(
        "try:\n    return str(ctx.formula('TO_NUMBER(LOOKUP(centres.name, c))', c=record.centre))\n"
        "except Exception:\n    return 'none'"
    ),
    "SQL": sql("SELECT id, customer AS result, RECORD FROM source_package JOIN headers USING (doc)"),
    "SQL on a change log": sql(
        "SELECT id, (SELECT count(*) FROM headers__changes h WHERE h.doc = p.doc)::TEXT AS result, "
        "RECORD FROM source_package p"
    ),
}
