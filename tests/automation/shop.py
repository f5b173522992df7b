"""Loads a, b, c ... that each append their own file to their own store, so a second run shows."""

import json

from tests.support import orders

GOOD = orders.csv((1, 10, "1.00"))
BAD = orders.csv((1, 10, "oops"))


def flow(loadlight, steps=None, loads="abcd", **settings):
    """`settings` has each load's own. With "on_error: review", BAD is yellow rather than red."""
    content = {"sources": {}, "stores": {}, "transformations": {}, "loads": {}}
    for name in loads:
        loadlight.write(f"{name}.csv", GOOD)
        content["sources"][f"{name}_file"] = {"type": "file", "path": f"{name}.csv", "fields": orders.FIELDS}
        content["stores"][f"{name}_store"] = {"type": "append", "fields": orders.FIELDS}
        ends = {"source": f"{name}_file", "target": f"{name}_store"}
        content["transformations"][f"to_{name}"] = ends | {"rules": {field: field for field in orders.FIELDS}}
        content["loads"][name] = {"transformation": f"to_{name}"} | settings.get(name, {})
    return content | ({"chains": {"nightly": {"steps": steps}}} if steps is not None else {})


def step(load, **links):
    return {"load": load} | links


def run(loadlight, command="run"):
    done = loadlight.command(command, "nightly", "--json")
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == {"green": 0, "red": 1, "yellow": 3}[result["light"]]
    return result


def states(result):
    return {each["step"]: each["state"] for each in result["steps"]}


def rows(loadlight, name):
    return int(loadlight.query(f"SELECT count(*) FROM {name}_store")[0][0])
