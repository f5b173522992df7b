from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("loadlight_access", "0002_more_actions"),
    ]

    operations = [
        migrations.AlterField(
            model_name="auditevent",
            name="action",
            field=models.CharField(
                choices=[
                    ("activation", "Activation"),
                    ("decision", "Decision"),
                    ("deletion", "Deletion"),
                    ("correction", "Correction"),
                    ("discard", "Discard"),
                    ("pointer", "Pointer"),
                    ("repair", "Repair"),
                    ("user", "User"),
                    ("token", "Token"),
                    ("login", "Login"),
                    ("export", "Export"),
                    ("setting", "Setting"),
                ],
                max_length=20,
            ),
        ),
    ]
