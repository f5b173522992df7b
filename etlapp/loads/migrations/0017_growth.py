import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loadlight_loads", "0016_left_out_files")]

    operations = [
        migrations.AddField(model_name="loadfinding", name="need", field=models.JSONField(null=True)),
        migrations.CreateModel(
            name="KnownColumns",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("headers", models.JSONField(default=list)),
                ("since", models.BigIntegerField()),
                (
                    "source",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="loadlight_modeling.definition",
                    ),
                ),
            ],
        ),
    ]
