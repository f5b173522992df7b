import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

PREFIX = "loadlight_"  # Lets a scanner recognise a token that has leaked.
_USE_IS_NOTED_EVERY = timedelta(minutes=1)


class Token(models.Model):
    """Lets a script act as its user. Only a digest is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # By which its owner tells it from others.
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(cls, user: User, name: str) -> str:
        """Gives the secret, which can never be read again."""
        secret = PREFIX + secrets.token_urlsafe(32)
        cls.objects.create(user=user, name=name, digest=_digest(secret), ending=secret[-4:])
        return secret

    @classmethod
    def user_of(cls, secret: str) -> User | None:
        token = (
            cls.objects.select_related("user").filter(digest=_digest(secret), user__is_active=True).first()
        )
        if token is None:
            return None
        if not token.last_used_at or token.last_used_at < timezone.now() - _USE_IS_NOTED_EVERY:
            cls.objects.filter(pk=token.pk).update(last_used_at=timezone.now())
        return token.user


def _digest(secret: str) -> str:
    """256 random bits cannot be guessed, so they need no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
