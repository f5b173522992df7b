import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("loadlight_loads", "0020_background_tasks"),
    ]

    operations = [
        migrations.AddField(
            model_name="datapackage",
            name="lookups",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="datapackage",
            name="relates",
            field=models.CharField(blank=True, max_length=10),
        ),
        migrations.AddField(
            model_name="loadrequest",
            name="is_rebuild",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="loadrequest",
            name="output",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="loadrequest",
            name="reason",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="loadrequest",
            name="selection",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="loadrequest",
            name="undoes",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="undone_by",
                to="loadlight_loads.loadrequest",
            ),
        ),
        migrations.AddField(
            model_name="storeversion",
            name="is_edit",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="loadrequest",
            name="state",
            field=models.CharField(
                choices=[
                    ("queued", "Queued"),
                    ("running", "Running"),
                    ("held", "Held"),
                    ("waiting", "Waiting"),
                    ("published", "Published"),
                    ("loaded", "Loaded"),
                    ("failed", "Failed"),
                    ("terminated", "Terminated"),
                    ("cancelled", "Cancelled"),
                    ("declined", "Declined"),
                    ("deleted", "Deleted"),
                    ("undone", "Undone"),
                ],
                default="queued",
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="Contributions",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.BigIntegerField()),
                ("files", models.JSONField(default=list)),
                ("lookups", models.JSONField(default=list)),
                ("relates", models.CharField(blank=True, max_length=10)),
                ("followed_to", models.BigIntegerField()),
                ("is_uniform", models.BooleanField(default=True)),
                ("is_recomputed", models.BooleanField(default=False)),
                ("differing_keys", models.BigIntegerField(default=0)),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="contributions",
                        to="loadlight_loads.loadrequest",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rewrite",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("outputs", models.JSONField(default=list, null=True)),
                ("removed", models.JSONField(default=list)),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rewrites_made",
                        to="loadlight_loads.loadrequest",
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rewrites",
                        to="loadlight_loads.loadrequest",
                    ),
                ),
            ],
        ),
    ]
