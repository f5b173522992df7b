from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("loadlight_loads", "0018_key_changes"),
    ]

    operations = [
        migrations.AddField(
            model_name="knowncolumns",
            name="beside",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="knowncolumns",
            name="ruled_out",
            field=models.JSONField(default=dict),
        ),
    ]
