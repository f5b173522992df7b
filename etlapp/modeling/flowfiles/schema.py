"""From the tree of a flow file to objects, keeping what is sound so that it can be checked as well."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from etlapp.modeling.flowfiles.nodes import Node, Path
from etlcore.definitions.base import Spec
from etlcore.definitions.flow import Flow
from etlcore.definitions.sources import Source
from etlcore.definitions.targets import Destination
from etlcore.errors import Problem, suggestion

_WANTED = {
    "string_type": "text. If it starts with a bracket or a brace, write it in quotes",
    "dict_type": 'keys with values, as "name: value" on indented lines',
    "model_type": 'keys with values, as "name: value" on indented lines',
    "model_attributes_type": 'keys with values, as "name: value" on indented lines',
    "tuple_type": "a list, as [a, b]",
    "int_parsing": "a whole number in plain digits",
    "int_type": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


@dataclass
class Objects:
    flow: Flow = field(default_factory=Flow)
    problems: list[Problem] = field(default_factory=list)
    left_out: list[Path] = field(default_factory=list)  # Objects and rules too faulty to be checked further.


def read_objects(root: dict[str, Node]) -> Objects:
    found = Objects()
    by_kind: dict[str, dict[str, Spec]] = {}
    for kind, contents in _settings(root, (Flow,), (), found.problems).items():
        if not isinstance(contents, dict):
            found.problems.append(Problem((kind,), f"This must be {_WANTED['dict_type']}."))
            continue
        specs = {name: _validated((kind, name), content, found) for name, content in contents.items()}
        by_kind[kind] = {name: spec for name, spec in specs.items() if spec is not None}
    found.flow = Flow().model_copy(update=by_kind)
    return found


def _validated(path: tuple[str, str], content: Any, found: Objects) -> Spec | None:
    try:
        return _adapter(path[0]).validate_python(content)
    except ValidationError as error:
        details = error.errors()
    found.problems += [Problem(path + _place(detail, content), _explained(detail)) for detail in details]
    places = [detail["loc"][:2] for detail in details]
    if all(len(place) == 2 and place[0] == "rules" for place in places):
        found.left_out += [path + place for place in places]
        rules = {name: rule for name, rule in content["rules"].items() if ("rules", name) not in places}
        return _validated(path, content | {"rules": rules}, found)
    found.left_out.append(path)
    return None


@cache
def _adapter(kind: str) -> TypeAdapter[Spec]:
    return TypeAdapter(get_args(Flow.model_fields[kind].annotation)[1])


def _place(detail: ErrorDetails, content: Any) -> Path:
    """The error's keys as the file has them, without the names that pydantic gives to a union's members."""
    place = []
    for key in detail["loc"]:
        if (isinstance(content, dict) and key in content) or (
            isinstance(content, list) and isinstance(key, int)
        ):
            place.append(key)
            content = content[key]  # type: ignore[index]
    return (*place, "type") if detail["type"] == "union_tag_invalid" else tuple(place)


def _explained(detail: ErrorDetails) -> str:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    subject = f'"{given[:100]}"' if isinstance(given, str) else "This"
    if kind == "missing":
        return f'"{detail["loc"][-1]}" is missing. Add it.'
    if kind == "value_error":
        return str(context["error"])
    if kind == "union_tag_not_found":
        return '"type" is missing. Add it.'
    if kind == "union_tag_invalid":
        choices = context["expected_tags"].split("'")[1::2]
        listed = ", ".join(f'"{choice}"' for choice in choices)
        return f'"{context["tag"][:100]}" is not one of {listed}.{suggestion(context["tag"], choices)}'
    if kind == "extra_forbidden":
        return f'"{detail["loc"][-1]}" does not go with the type "{detail["loc"][0]}". Remove it.'
    if kind == "literal_error":
        choices = context["expected"].split("'")[1::2]
        listed = ", ".join(f'"{choice}"' for choice in choices)
        return f"{subject} is not one of {listed}.{suggestion(str(given), choices)}"
    if kind in _WANTED:
        return f"{subject} must be {_WANTED[kind]}."
    return (
        detail["msg"]
        .replace("Input", subject, 1)
        .replace("Tuple", "This list")
        .replace(" after validation", "")
        + "."
    )


def _plain(node: Node, annotation: Any, path: Path, problems: list[Problem]) -> Any:
    """The node without its lines. The annotation says which keys are settings and which are users' names."""
    options = _options(annotation)
    if isinstance(node.value, str):
        return {} if node.is_blank and all(get_origin(option) is dict for option in options) else node.value
    inner = next((get_args(option) for option in options if get_origin(option) in (dict, tuple)), (Any, Any))
    if isinstance(node.value, list):
        return [_plain(item, inner[0], (*path, at), problems) for at, item in enumerate(node.value)]
    if specs := tuple(option for option in options if isinstance(option, type) and issubclass(option, Spec)):
        return _settings(node.value, specs, path, problems)
    return {name: _plain(child, inner[-1], (*path, name), problems) for name, child in node.value.items()}


def _settings(
    nodes: dict[str, Node], specs: tuple[type[Spec], ...], path: Path, problems: list[Problem]
) -> dict[str, Any]:
    known: dict[str, Any] = {
        key: setting.annotation for spec in specs for key, setting in spec.model_fields.items()
    }
    settings = {}
    for key, node in nodes.items():
        if key not in known:
            nearest = suggestion(key, known if path else [*known, "format"])
            remedy = nearest or f" The keys here are {', '.join(known)}."
            problems.append(Problem((*path, key), f'"{key}" is an unknown key.{remedy}'))
            # Read on as if it were spelled right, or the key would be reported again as missing.
            meant = next((name for name in known if f'"{name}"' in nearest and name not in nodes), None)
            if meant:
                settings[meant] = _plain(node, known[meant], (*path, key), problems)
        elif not node.is_blank or str in _options(known[key]):
            settings[key] = _plain(node, known[key], (*path, key), problems)
    return settings


@cache
def _options(annotation: Any) -> tuple[Any, ...]:
    return tuple(_members(annotation))


def _members(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _members(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _members(member)
    elif annotation in (Source, Destination):
        yield from (kind.spec for kind in annotation.kinds().values())
    elif annotation is not NoneType:
        yield annotation
