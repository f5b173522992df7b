from etlapp.access.models.audit import AuditEvent
from etlapp.access.models.tokens import Token

__all__ = ["AuditEvent", "Token"]
