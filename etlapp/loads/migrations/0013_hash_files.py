from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loadlight_loads", "0012_replaced_rows")]

    operations = [migrations.AddField("readcontent", "hash_files", models.JSONField(default=list))]
