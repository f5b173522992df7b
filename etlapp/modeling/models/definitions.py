from django.db import models
from django.utils import timezone

from etlapp.modeling.models.fields import OrderedJSONField
from etlcore.definitions.flow import STRUCTURE_KINDS, Reference

MAX_NAME_LENGTH = 200


class Definition(models.Model):
    """A named object. A deleted one has no active version and no draft: requests still pin its versions."""

    kind = models.CharField(max_length=30)  # A top-level key of a flow file.
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    active = models.ForeignKey("Version", models.PROTECT, null=True, blank=True, related_name="+")
    builtin = models.BooleanField(default=False)
    holds_data = models.BooleanField(default=False)
    has_draft = models.BooleanField(default=False)  # Whether there are edits that are not active.
    draft = OrderedJSONField(null=True, blank=True)  # A transformation has a TransformationDraft instead.
    revision = models.PositiveIntegerField(default=0)  # Rises with every edit and activation.
    edited_by = models.CharField(max_length=150, blank=True)
    edited_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["kind", "name"]
        constraints = [models.UniqueConstraint(fields=["kind", "name"], name="one_definition_for_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def reference(self) -> Reference:
        return Reference(self.kind, self.name)

    @property
    def is_structure(self) -> bool:
        return self.kind in STRUCTURE_KINDS


class Version(models.Model):
    """What an activation froze. Its content never changes."""

    definition = models.ForeignKey(Definition, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    content = OrderedJSONField()
    needs = models.JSONField(default=list)  # [[kind, name], ...]: the objects that it uses directly.
    activated_by = models.CharField(max_length=150)
    activated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["definition", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.definition.name}, version {self.number}"


class ReplacedDraft(models.Model):
    """Edits that were not active yet when a flow file changed their object. A person can restore them."""

    definition = models.ForeignKey(Definition, models.CASCADE, related_name="replaced_drafts")
    content = OrderedJSONField()
    target_changes = OrderedJSONField(default=dict)
    edited_by = models.CharField(max_length=150, blank=True)
    replaced_by = models.CharField(max_length=150)
    replaced_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Replaced draft of {self.definition.name}"


class CatalogLock(models.Model):
    """One row. Each transaction that changes a definition writes it first, so that no two of them cross."""

    changes = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.changes} changes"
