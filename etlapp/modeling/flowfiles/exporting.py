"""Writing active objects as a flow file."""

from collections.abc import Iterable, Sequence
from typing import Any

import yaml

from etlapp.modeling.catalog import active_versions, flow_of, versions_needed
from etlapp.modeling.models import Version
from etlapp.modeling.paths import PATH_KEYS, path_in, portable, setting_for
from etlcore.errors import LoadlightError, suggestion

FORMAT = 1


def export_objects(names: Sequence[str] = ()) -> str:
    """The objects of those names with all that they need, or with no names all objects."""
    versions: Iterable[Version] = active_versions().values()
    if names:
        known = {version.definition.name for version in versions}
        if unknown := [name for name in names if name not in known]:
            lines = (f'There is no active object "{name}".{suggestion(name, known)}' for name in unknown)
            raise LoadlightError("\n".join(lines))
        versions = versions_needed(found.definition for found in versions if found.definition.name in names)
    return as_flow_file(versions)


def as_flow_file(versions: Iterable[Version]) -> str:
    flow = flow_of(version for version in versions if not version.definition.builtin)
    content = {"format": FORMAT} | flow.content()
    for kind in PATH_KEYS:
        for each in content.get(kind, {}).values():
            if path := path_in(kind, each):
                each.update(setting_for(kind, each, portable(kind, path)))
    return "\n".join(as_yaml({key: value}) for key, value in content.items())


def as_text(content: Any) -> str:
    """An object as a flow file has it."""
    return content if isinstance(content, str) else as_yaml(content)


def as_yaml(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, flow_style=True)

    def choose_scalar_style(self) -> str:
        """Code stays a literal block even with tabs or trailing blanks, where PyYAML would quote it."""
        text = self.event.value  # type: ignore[union-attr]
        if not text.replace("\n", "").replace("\t", "").replace("\xa0", "").isprintable():
            return '"'
        may_be_block = not self.flow_level and not self.simple_key_context
        if may_be_block and "\n" in text and text.strip() and not text.lstrip("\n").startswith("\t"):
            return "|"
        style = super().choose_scalar_style()
        return '"' if style == "'" else style
