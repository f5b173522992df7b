"""The forms for users, tokens and the audit log."""
