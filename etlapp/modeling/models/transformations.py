"""A transformation as it is being edited. With no edits, these rows say what the active version says."""

from django.db import models

from etlapp.modeling.models.definitions import MAX_NAME_LENGTH, Definition
from etlapp.modeling.models.fields import OrderedJSONField
from etlapp.modeling.models.routines import RoutineCode


class TransformationDraft(models.Model):
    definition = models.OneToOneField(Definition, models.CASCADE, related_name="transformation")
    source = models.CharField(max_length=MAX_NAME_LENGTH)
    target = models.CharField(max_length=MAX_NAME_LENGTH)
    rule_groups = models.JSONField(default=list)  # Their names, in order.
    end_routine_fields = models.JSONField(default=list)
    expert_aggregation = OrderedJSONField(default=dict)
    # Fields of the target as these rules need them. They are kept here and not on the target, so that they
    # become active with these rules, and never with another transformation into the same target.
    target_changes = OrderedJSONField(default=dict)

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"


class RuleDraft(models.Model):
    class Kind(models.TextChoices):
        FORMULA = "formula"
        CONSTANT = "constant"
        INITIAL = "initial"
        ROUTINE = "routine"

    transformation = models.ForeignKey(TransformationDraft, models.CASCADE, related_name="rules")
    group = models.TextField(blank=True)  # Blank for the rules that all groups share.
    field = models.TextField()
    position = models.PositiveIntegerField()
    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField(blank=True)  # The formula, the constant or the code.
    aggregation = models.CharField(max_length=10, blank=True)
    on_miss = models.CharField(max_length=10, default="empty")

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["transformation", "group", "field"], name="one_rule_for_a_field")
        ]

    def __str__(self) -> str:
        return self.field


class RoutineDraft(RoutineCode):
    transformation = models.ForeignKey(TransformationDraft, models.CASCADE, related_name="routines")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["transformation", "kind"], name="one_routine_a_kind")]

    def __str__(self) -> str:
        return self.get_kind_display()
