"""The stores' data, as the database lists it."""

from collections.abc import Iterator, Mapping
from functools import partial

from django.conf import settings
from django.db.models import QuerySet

from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import StoreVersion
from etlapp.loads.steps.safeguards.reversals.appended_signs import negated_in
from etlapp.modeling.catalog import active_flow, find, flow_of, versions_needed
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.prepared import prepared
from etlcore.definitions.flow import Flow
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.storage.files import Storage
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Activated, ChangeLog, StoreState

VERSION_EXPIRED = MessageKind("E", "REQUEST", 20)


def storage() -> Storage:
    return Storage(settings.DATA_ROOT)


class StoreReaders(Mapping[str, StoreReader]):
    """Every store of a flow at one moment, each looked up when it is first used."""

    def __init__(self, flow: Flow, as_of: int) -> None:
        self.flow = flow
        self.as_of = as_of
        self._found: dict[str, StoreReader] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.flow.stores)

    def __len__(self) -> int:
        return len(self.flow.stores)

    def __contains__(self, name: object) -> bool:
        return name in self.flow.stores

    def __getitem__(self, name: str) -> StoreReader:
        if name not in self._found:
            self._found[name] = self._look_up(name)
        return self._found[name]

    def versions(self, name: str) -> QuerySet[StoreVersion]:
        return _versions(name, self.as_of)

    def state(self, name: str, version: StoreVersion | None) -> StoreState:
        return state_of(version)

    def reader(self, name: str, state: StoreState) -> StoreReader:
        store, structure = self.flow.stores[name], self.flow.structure(name)
        negated = partial(negated_in, structure, self.as_of)
        return StoreReader(storage(), store, structure, state, _ChangeLogs(self.versions(name)), negated)

    def _look_up(self, name: str) -> StoreReader:
        return self.reader(name, self.state(name, next(iter(_last_version(name, self.as_of)), None)))


class _ChangeLogs:
    """Fetched only by those who read them, as they grow with every activation."""

    def __init__(self, versions: QuerySet[StoreVersion]) -> None:
        self._logs = versions.filter(changes__isnull=False, is_undone=False).values_list("changes", flat=True)

    def __iter__(self) -> Iterator[ChangeLog]:
        return map(ChangeLog.model_validate, self._logs)


def state_of(version: StoreVersion | None) -> StoreState:
    if version is None:
        return StoreState()
    if version.state is None:
        text = (
            f"{version.store.name} as it was on {version.created_at:%Y-%m-%d} is past the retention "
            "of earlier versions, and housekeeping has removed it. Correct the data with a new load."
        )
        raise MessageError(Message(VERSION_EXPIRED, text))
    return StoreState.model_validate(version.state)


def present() -> StoreReaders:
    # In this order the definitions are at least as new, and so as wide, as the data.
    as_of = StoreVersion.present_id()
    return StoreReaders(active_flow(), as_of)


@needs_exclusive
def add_version(name: str, activated: Activated, based_on: StoreReaders) -> StoreVersion | None:
    """None if the store's data or fields have changed since `based_on`."""
    with locked_catalog():
        store = find("stores", name)
        if store.store_versions.filter(pk__gt=based_on.as_of).exists():
            return None
        if flow_of(versions_needed([store])).structure(name) != based_on.flow.structure(name):
            return None
        Definition.objects.filter(pk=store.pk).update(holds_data=store.holds_data or activated.state.rows > 0)
        return store.store_versions.create(
            state=activated.state.content(),
            changes=activated.changes.content(),
            new=activated.new,
            changed=activated.changed,
            deleted=activated.deleted,
            is_edit=activated.is_edit,
        )


def _versions(name: str, as_of: int) -> QuerySet[StoreVersion]:
    return StoreVersion.objects.filter(store__name=name, pk__lte=as_of).order_by("pk")


@prepared
def _last_version(name: str, as_of: int) -> QuerySet[StoreVersion]:
    return _versions(name, as_of).reverse()[:1]
