from django.db import migrations, models

KINDS = [
    ("extract", "Extract"),
    ("package", "Package"),
    ("publish", "Publish"),
    ("activate", "Activate"),
    ("verify", "Confirm"),
]


class Migration(migrations.Migration):
    dependencies = [("loadlight_loads", "0019_columns_beside")]

    operations = [
        migrations.RenameModel("Errand", "BackgroundTask"),
        migrations.RenameIndex(
            "backgroundtask", new_name="loadlight_l_kind_89a2cc_idx", old_name="loadlight_l_kind_b0c87f_idx"
        ),
        migrations.AlterField("job", "kind", models.CharField(choices=KINDS, max_length=10)),
    ]
