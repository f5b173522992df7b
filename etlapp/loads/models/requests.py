import json
from datetime import timedelta
from functools import cached_property, lru_cache
from pathlib import Path
from uuid import uuid4

from django.conf import settings as django_settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from pydantic import ValidationError

from etlapp.loads.models.counted import Counted
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.stored import BoundsField, PointerField, ReceiptField
from etlapp.modeling.catalog import require_installed_kinds
from etlapp.modeling.models import Definition, Version
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.sources.scope import Bounds


class Light(models.TextChoices):
    RUNNING = "running"
    YELLOW = "yellow"
    GREEN = "green"
    RED = "red"

    @property
    def states(self) -> list["State"]:
        return [state for state in State if state.light == self]


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    HELD = "held"
    WAITING = "waiting"
    PUBLISHED = "published"
    LOADED = "loaded"
    FAILED = "failed"
    TERMINATED = "terminated"
    CANCELLED = "cancelled"
    DECLINED = "declined"
    DELETED = "deleted"
    UNDONE = "undone"

    @property
    def light(self) -> Light:
        if self in (State.QUEUED, State.RUNNING):
            return Light.RUNNING
        if self in (State.HELD, State.WAITING):
            return Light.YELLOW
        return Light.GREEN if self in (State.PUBLISHED, State.LOADED) else Light.RED


REPOST = "repost"
REBUILD, UNDO, REMOVE = REPAIRS = ("rebuild", "undo", "remove")
OPEN_STATES = Light.RUNNING.states + Light.YELLOW.states
# A destination's table keeps the rows of a deleted request.
HAS_ARRIVED = Q(state__in=Light.GREEN.states) | Q(state=State.DELETED, receipt__isnull=False)


class Plan(models.Model):
    """The definitions and code that a request runs. Requests that run the same share one row."""

    digest = models.CharField(max_length=64, unique=True)
    content = models.TextField()  # JSON as text, since PostgreSQL's own type would reorder the fields.
    versions = models.ManyToManyField(Version, related_name="plans")

    def __str__(self) -> str:
        return self.digest

    @cached_property
    def flow(self) -> Flow:
        return _parsed(self.content)


@lru_cache(maxsize=8)
def _parsed(plan: str) -> Flow:
    """Each of a request's packages asks for it."""
    try:
        return Flow.model_validate_json(plan)
    except ValidationError:
        require_installed_kinds(json.loads(plan))
        raise


def is_upload(file: Path) -> bool:
    return file.is_relative_to(django_settings.HOME / "uploads")


class LoadRequest(Counted):
    """One run of a load. Its id is its number. Only `etlapp.loads.requests.states` changes its state."""

    # An edit of a store's rows in the browser has no load of its own.
    load = models.ForeignKey(Definition, models.PROTECT, null=True, related_name="requests")
    load_name = models.CharField(max_length=200)
    source = models.ForeignKey(Definition, models.PROTECT, null=True, related_name="+")
    source_name = models.CharField(max_length=200)
    target = models.ForeignKey(Definition, models.PROTECT, related_name="received_requests")
    mode = models.CharField(max_length=10)  # The load's, "repost", or one of the REPAIRS.
    file = models.TextField(blank=True)  # Read in place of the source's path.
    plan = models.ForeignKey(Plan, models.PROTECT)
    # Lookups and routines see every store as it was at this StoreVersion id.
    stores_as_of = models.BigIntegerField(default=0)

    follows = models.OneToOneField("self", models.SET_NULL, null=True, related_name="successor")

    is_without_data = models.BooleanField(default=False)  # An init that only sets the pointer.
    # A repeat starts where this request started.
    repeats = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    # A remedy has deleted it, so that this request brings its records anew.
    replaced_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="replaced")

    is_rebuild = models.BooleanField(default=False)  # That of a delta from a store has the mode "delta".
    selection = models.JSONField(default=dict)  # Of a rebuild or a removal, in the form of a load's filter.
    undoes = models.ForeignKey("self", models.PROTECT, null=True, related_name="undone_by")
    reason = models.TextField(blank=True)  # Why a person has started this repair.

    # What it reads, fixed when its extraction first starts. The same JSON holds its `notes`.
    bounds = BoundsField(null=True)
    pointer_before = PointerField(null=True)
    pointer_after = PointerField(null=True)
    source_store = models.ForeignKey(Definition, models.PROTECT, null=True, related_name="reading_requests")
    source_version = models.BigIntegerField(default=0)  # It read that store up to this StoreVersion id.
    # The Output that it gives its target, where that is not just its packages' results.
    output = models.JSONField(null=True)
    # ResultFiles. None unless it accounts for all its load's keys, as a snapshot or an init may.
    snapshot_deletions = models.JSONField(null=True)
    left_out_files = models.JSONField(default=list)  # Each with the later version that a person chose.
    row_choices = models.JSONField(default=dict)  # By a hold's cause, "remove" or "keep" if a person chose.
    # ResultFiles that delete rows from before the key grew, or of deleted requests. None unless chosen.
    replaced_rows = models.JSONField(null=True)
    key_changes = models.JSONField(null=True)  # The earlier spellings whose stored keys it changes.
    key_files = models.JSONField(
        null=True
    )  # TableFiles of the keys that it wrote, once its results are gone.

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    # The engine's own verdict, which no decision changes.
    technical_light = models.CharField(max_length=10, choices=Light, default=Light.RUNNING)
    is_approved = models.BooleanField(default=False)  # Set green since it was last held.
    waits_for = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    first_error = models.TextField(blank=True)
    hold_reason = models.TextField(blank=True)  # The first, when it was last held.
    # None for a request of a release that did not count them.
    merged = models.BigIntegerField(null=True, default=0)
    lookup_misses = models.BigIntegerField(null=True, default=0)
    activation = models.ForeignKey("StoreVersion", models.PROTECT, null=True, related_name="requests")

    # Committed with the data in a destination. Numbers come round again after a restored backup.
    marker = models.UUIDField(default=uuid4)
    # Past the point of no return: its data may be in its destination, and only a look there can tell.
    is_committing = models.BooleanField(default=False)
    receipt = ReceiptField(null=True)  # What it wrote there, or is committing.

    is_extracted = models.BooleanField(default=False)
    has_files = models.BooleanField(default=True)  # Until housekeeping removes its packages' data.
    package_count = models.IntegerField(default=0)
    packages_ended = models.IntegerField(default=0)

    started_by = models.CharField(max_length=150)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    # Of the last attempt at each.
    extraction_started_at = models.DateTimeField(null=True)
    extraction_ended_at = models.DateTimeField(null=True)
    publication_started_at = models.DateTimeField(null=True)
    publication_ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["state", "-id"]),
            models.Index(fields=["target", "state"]),
            models.Index(fields=["load", "-id"]),
            models.Index(fields=["load", "state"]),
            models.Index(fields=["started_at", "load", "state"]),
        ]

    def __str__(self) -> str:
        return f"Request {self.pk}"

    @property
    def light(self) -> Light:
        return State(self.state).light

    @property
    def is_open(self) -> bool:
        """It may still be published, so later requests into its target wait for it."""
        return self.state in OPEN_STATES

    @property
    def is_in_doubt(self) -> bool:
        """It failed while committing, and its destination could not be asked how that ended."""
        return self.is_committing and not self.is_open

    @property
    def shown_mode(self) -> str:
        return REBUILD if self.is_rebuild else self.mode

    @property
    def is_repair(self) -> bool:
        return self.shown_mode in REPAIRS

    @property
    def is_loadless_repair(self) -> bool:
        """It reads no source, and so has no packages."""
        return self.mode in (UNDO, REMOVE)

    @property
    def undo(self) -> "LoadRequest | None":
        """The one that has taken it out."""
        return (
            self.undone_by.filter(state__in=Light.GREEN.states).last() if self.state == State.UNDONE else None
        )

    @property
    def title(self) -> str:
        return f"{self} ({self.load_name})" if self.is_loadless_repair else f"{self} of {self.load_name}"

    @property
    def is_upload(self) -> bool:
        return is_upload(Path(self.file))

    @property
    def duration(self) -> timedelta:
        return (self.ended_at or timezone.now()) - self.started_at

    @property
    def number(self) -> int:
        return self.pk

    @property
    def flow(self) -> Flow:
        return self.plan.flow

    @property
    def target_name(self) -> str:
        return self.target.name

    @property
    def settings(self) -> Load:
        return self.plan.flow.loads[self.load_name]

    @property
    def notes(self) -> Notes:
        return Notes.of(self.bounds)

    def add_notes(self, notes: Notes) -> None:
        """Saving `bounds` stores them."""
        self.bounds = Bounds.of(self.bounds) | notes

    @property
    def reads_files(self) -> bool:
        return self.plan.flow.reads_files(self.source_name)


class Decision(models.Model):
    """What a person did to a request, and why."""

    class Action(models.TextChoices):
        GREEN = "green", "Set green"
        RED = "red", "Set red"
        CANCEL = "cancel", "Cancelled"
        RESTART = "restart", "Restarted"
        DELETE = "delete", "Deleted"
        REMEDY = "remedy", "Remedied"

    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="decisions")
    action = models.CharField(max_length=10, choices=Action)
    user = models.CharField(max_length=150)
    reason = models.TextField(blank=True)
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_action_display()} by {self.user}"
