"""The data flow as a graph: loads between their sources and targets."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from django.utils import timezone

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.finding.lights import shown_light
from etlapp.modeling.catalog import reachable
from etlapp.modeling.kinds import noun
from etlapp.ui.graphs.icons import ICONS
from etlapp.ui.graphs.layout import Edge, Node
from etlapp.ui.links import page_of
from etlcore.definitions.flow import STRUCTURE_KINDS, Flow, Reference
from etlcore.definitions.kinds import OfAKind
from etlcore.definitions.targets import Store
from etlcore.formulas.reference.tables import REFERENCE_FLOW

_URGENCY = ("red", "yellow", "running")


@dataclass(frozen=True)
class DataFlow:
    nodes: list[Node]
    edges: list[Edge]

    def through(self, keys: Collection[str]) -> "DataFlow":
        """These nodes, all that feeds them and all that they feed."""
        before, after = defaultdict(list), defaultdict(list)
        for edge in self.edges:
            before[edge.target].append(edge.source)
            after[edge.source].append(edge.target)
        kept = reachable(keys, before) | reachable(keys, after)
        return DataFlow(
            [node for node in self.nodes if node.key in kept],
            [edge for edge in self.edges if {edge.source, edge.target} <= kept],
        )


def data_flow(
    flow: Flow, last: Mapping[str, LoadRequest], outdated: Collection[str], looked_up: Mapping[str, set[str]]
) -> tuple[DataFlow, list[Reference]]:
    """Also gives the objects that nothing connects. What needs a person comes first."""
    nodes = [_load_node(flow, name, last.get(name)) for name in sorted(flow.loads, key=str.casefold)]
    nodes = sorted((replace(node, is_outdated=node.title in outdated) for node in nodes), key=_urgency)
    edges = [edge for node in nodes for edge in _around(node, *flow.ends_of(node.title))]
    fed = {edge.target for edge in edges}
    for node in nodes:
        stores = sorted(looked_up[node.title] - {flow.ends_of(node.title)[0]})
        # A built-in store is drawn only if a load fills it.
        drawn = (name for name in stores if name in fed or name not in REFERENCE_FLOW.stores)
        edges += [Edge(name, node.key, is_dashed=True) for name in drawn]
    run = {name for load in flow.loads.values() for name in load.transformation}
    for name, spec in flow.transformations.items():
        if name not in run:
            nodes.append(_node(Reference("transformations", name), "Transformation with no load"))
            edges += _around(nodes[-1], spec.source, spec.target, is_dashed=True)
    ends = {key for edge in edges for key in (edge.source, edge.target)}
    passed = {flow.transformations[name].target for name in run}
    structures = sorted(each for each in flow.references() if each.kind in STRUCTURE_KINDS)
    nodes += [_node(each, _kind_of(flow, each), each.name) for each in structures if each.name in ends]
    known = {*ends, *passed, *REFERENCE_FLOW.stores}
    return DataFlow(nodes, edges), [each for each in structures if each.name not in known]


def _urgency(node: Node) -> tuple[int, bool]:
    return _URGENCY.index(node.tone) if node.tone in _URGENCY else len(_URGENCY), not node.is_outdated


def _node(reference: Reference, subtitle: str, key: str = "", tone: str = "", status: str = "") -> Node:
    """A structure's key is its name, as structures share one set of names."""
    kind, name = reference
    return Node(key or f"{kind}/{name}", name, subtitle, page_of(reference), ICONS[kind], tone, status)


def _load_node(flow: Flow, name: str, last: LoadRequest | None) -> Node:
    load = flow.loads[name]
    via = f" via {flow.transformations[load.transformation[0]].target}" if load.transformation[1:] else ""
    tone, status = "neutral", "Never run"
    if last:
        tone = shown_light(last.state)
        status = f"{tone.capitalize()}, {timezone.localtime(last.started_at):%d %b %H:%M}"
    return _node(Reference("loads", name), f"{load.mode.capitalize()} load{via}", tone=tone, status=status)


def _kind_of(flow: Flow, reference: Reference) -> str:
    spec = flow.get(reference)
    own = spec.kind.noun if isinstance(spec, OfAKind) else spec.type if isinstance(spec, Store) else ""
    text = f"{own} {noun(reference.kind)}".strip()
    return text[0].upper() + text[1:]


def _around(node: Node, source: str, target: str, is_dashed: bool = False) -> list[Edge]:
    return [Edge(source, node.key, is_dashed=is_dashed), Edge(node.key, target, is_dashed=is_dashed)]
