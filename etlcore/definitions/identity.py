"""What is still the same after a definition has changed, whatever it is called now."""

import re

from etlcore.definitions.connections import Connection
from etlcore.definitions.database_urls import login_of, split_secrets, sqlite_path
from etlcore.definitions.flow import Flow
from etlcore.definitions.kinds import Place
from etlcore.fields import Field, Structure


def place_of(flow: Flow, name: str) -> Place:
    spec = flow.sources.get(name) or flow.destinations.get(name)
    if spec is None:
        return Place()
    place = spec.kind.place(spec)
    return place._replace(database=_database(flow.connections[spec.connection])) if spec.connection else place


def _database(connection: Connection) -> str:
    return f"${connection.url_env}" if connection.url_env else database_at(connection.url)


def database_at(url: str) -> str:
    """It holds no secret. Another user, driver or option still reaches the same rows."""
    if path := sqlite_path(url):
        return str(path)
    url = split_secrets(url)[0]
    server = re.sub(r"^\S*@| user=\S*", "", login_of(url))
    return f"{server}/{url.partition('?')[0].partition('://')[2].partition('/')[2]}"


def column_of(field: Field) -> str:
    return (field.column or field.name).casefold()


def earlier_names(old: Structure, new: Structure) -> dict[str, str]:
    """What each field was called before, if it was there: by its column, else its name, else in the key."""
    names: dict[str, str] = {}
    left = {field.name: field for field in old}
    for trait in (lambda field: (column_of(field), field.name.casefold()), column_of, _folded_name):
        by_trait = {trait(field): name for name, field in left.items()}
        for field in new:
            if field.name not in names and (name := by_trait.pop(trait(field), None)) is not None:
                names[field.name] = name
                del left[name]
    came, went = [name for name in new.key if name not in names], [name for name in old.key if name in left]
    return names | (dict(zip(came, went, strict=True)) if len(came) == len(went) else {})


def _folded_name(field: Field) -> str:
    return field.name.casefold()
