import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loadlight_loads", "0014_row_choices")]

    operations = [
        migrations.AddField(
            model_name="loadrequest",
            name="replaced_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="replaced",
                to="loadlight_loads.loadrequest",
            ),
        ),
    ]
