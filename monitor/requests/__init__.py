"""What the pages of requests show, worked out from their packages and messages."""
