from django.db import models

from etlapp.modeling.models.definitions import Definition


class StoredPassword(models.Model):
    """A connection's secrets, encrypted. No version or plan holds them."""

    connection = models.ForeignKey(Definition, models.CASCADE, related_name="passwords")
    login = models.TextField()  # The user and server for which they were given.
    token = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "login"], name="one_password_a_login")]

    def __str__(self) -> str:
        return f"Password of {self.connection.name}"
