from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loadlight_loads", "0013_hash_files")]

    operations = [
        migrations.RemoveField("loadrequest", "vanished_keys"),
        migrations.AddField("loadrequest", "row_choices", models.JSONField(default=dict)),
    ]
