from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("loadlight_loads", "0017_growth"),
    ]

    operations = [
        migrations.AddField(
            model_name="loadrequest",
            name="key_changes",
            field=models.JSONField(null=True),
        ),
    ]
