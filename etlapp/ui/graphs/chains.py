"""A chain's steps and links as nodes and edges."""

from etlapp.ui.graphs.layout import Drawing, Edge, Node, lay_out
from etlapp.ui.links import page_of
from etlcore.definitions.chains import Chain, ChainStep
from etlcore.definitions.flow import Reference

_LOOKS = {"on_green": ("", "green"), "on_red": ("on red", "red"), "always": ("always", "neutral")}


def draw_chain(chain: Chain) -> Drawing:
    return lay_out([step_node(name, step) for name, step in chain.steps.items()], link_edges(chain))


def subject_of(step: ChainStep) -> Reference:
    return Reference("stores", step.activate) if step.activate else Reference("loads", step.load)


def step_node(name: str, step: ChainStep) -> Node:
    subject = subject_of(step)
    action = (
        f"Activate {step.activate}" if step.activate else "Load" if step.load == name else f"Load {step.load}"
    )
    return Node(
        name,
        name,
        subtitle=f"With the first: {action}" if step.wait_for == "first" and len(step.links) > 1 else action,
        url=page_of(subject) if subject.name and "/" not in subject.name else "",
        icon="zap" if step.activate else "play",
    )


def link_edges(chain: Chain) -> list[Edge]:
    return [
        Edge(before, name, *_LOOKS[condition], is_dashed=condition == "on_red")
        for name, step in chain.steps.items()
        for before, condition in step.links
    ]
