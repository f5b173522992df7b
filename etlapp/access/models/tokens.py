import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models, transaction
from django.utils import timezone

from etlapp.access import audit

PREFIX = "loadlight_"  # Lets a scanner recognise a token that has leaked.
DEFAULT_DAYS, MOST_DAYS = 365, 3650
_NOTICE = timedelta(days=14)
_USE_IS_NOTED_EVERY = timedelta(minutes=1)


class Token(models.Model):
    """Lets a script act as its user. Only a digest is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # By which its owner tells it from others.
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)  # None: from before tokens expired.
    alerted_at = models.DateTimeField(null=True)

    class Meta:
        app_label = "loadlight_monitor"  # Its table and its migrations are there.
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(cls, user: User, name: str, by: str = "", days: int = DEFAULT_DAYS) -> str:
        """Gives the secret, which can never be read again."""
        secret = PREFIX + secrets.token_urlsafe(32)
        end = timezone.now() + timedelta(days=days)
        with transaction.atomic():
            token = cls.objects.create(
                user=user, name=name, digest=_digest(secret), ending=secret[-4:], expires_at=end
            )
            token._record(by or user.username, "Created")
        return secret

    def revoke(self, by: str) -> None:
        with transaction.atomic():
            self._record(by, "Revoked")
            self.delete()

    def _record(self, by: str, verb: str) -> None:
        subject = f'Token "{self.name}" of {self.user.username}'
        audit.record(audit.Action.TOKEN, by, subject, f"{verb}, ending in {self.ending}")

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def expires_soon(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now() + _NOTICE

    @classmethod
    def expiring(cls) -> "models.QuerySet[Token]":
        now = timezone.now()
        return cls.objects.select_related("user").filter(expires_at__range=(now, now + _NOTICE))

    @classmethod
    def valid(cls, secret: str) -> "Token | None":
        found = (
            cls.objects.select_related("user").filter(digest=_digest(secret), user__is_active=True).first()
        )
        return None if found is None or found.has_expired else found

    @classmethod
    def user_of(cls, secret: str) -> User | None:
        if (token := cls.valid(secret)) is None:
            return None
        if not token.last_used_at or token.last_used_at < timezone.now() - _USE_IS_NOTED_EVERY:
            cls.objects.filter(pk=token.pk).update(last_used_at=timezone.now())
        return token.user


def _digest(secret: str) -> str:
    """256 random bits cannot be guessed, so they need no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
