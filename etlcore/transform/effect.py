from dataclasses import dataclass

from etlcore.definitions.flow import Flow
from etlcore.fields import Field
from etlcore.transform.keys import key_source_fields
from etlcore.transform.writes import written_fields


@dataclass(frozen=True)
class Effect:
    """What a load's records do to its target."""

    overwrites: bool  # The order of a key's records matters.
    accumulates: bool  # A record that comes twice counts twice.
    behind_key: tuple[Field, ...]  # The source fields from which the target's key is made.
    semantic_key: tuple[Field, ...]

    @property
    def only_overwrites(self) -> bool:
        return self.overwrites and not self.accumulates


def effect_of(plan: Flow, load: str) -> Effect:
    source, target = plan.ends_of(load)
    key, fields = plan.structure(target).key, plan.structure(source)
    is_keyed = bool(key) and not (target in plan.stores and plan.stores[target].type != "standard")
    ways = {how for writes in written_fields(plan, load) for name, how in writes.items() if name not in key}
    behind_key = tuple(fields[name] for name in key_source_fields(plan, load))
    return Effect(
        overwrites=is_keyed and (not ways or "overwrite" in ways),
        accumulates=not is_keyed or "sum" in ways,
        behind_key=behind_key,
        semantic_key=tuple(fields[name] for name in plan.loads[load].semantic_key) or behind_key,
    )
