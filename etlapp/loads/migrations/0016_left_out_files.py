from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loadlight_loads", "0015_replaced_requests")]

    operations = [
        migrations.AddField(
            model_name="loadrequest", name="left_out_files", field=models.JSONField(default=list)
        ),
    ]
