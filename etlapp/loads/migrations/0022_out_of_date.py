import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("loadlight_loads", "0021_contributions_and_repairs"),
        ("loadlight_modeling", "0003_earlier_applied_paths"),
    ]

    operations = [
        migrations.CreateModel(
            name="KeptHistory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_request", models.BigIntegerField()),
                ("stores_as_of", models.BigIntegerField()),
                ("last_contributions", models.BigIntegerField()),
                ("has_other_definitions", models.BooleanField()),
                ("user", models.CharField(max_length=150)),
                ("reason", models.TextField()),
                ("kept_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="LoadStatus",
            fields=[
                (
                    "load",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="loadlight_modeling.definition",
                    ),
                ),
                ("stamp", models.CharField(max_length=64)),
                ("watched", models.JSONField(default=list)),
                ("stores_as_of", models.BigIntegerField(default=0)),
                ("reasons", models.JSONField(default=list)),
                ("since", models.DateTimeField(null=True)),
                ("answers", models.JSONField(default=dict)),
            ],
        ),
        migrations.AddIndex(
            model_name="contributions",
            index=models.Index(
                condition=models.Q(("differing_keys__gt", 0)),
                fields=["request"],
                name="differing_contributions",
            ),
        ),
        migrations.AddField(
            model_name="kepthistory",
            name="load",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="loadlight_modeling.definition",
            ),
        ),
        migrations.AddField(
            model_name="kepthistory",
            name="plan",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="loadlight_loads.plan"
            ),
        ),
        migrations.AddField(
            model_name="kepthistory",
            name="source",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="loadlight_modeling.definition",
            ),
        ),
        migrations.AddField(
            model_name="kepthistory",
            name="target",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="loadlight_modeling.definition",
            ),
        ),
    ]
