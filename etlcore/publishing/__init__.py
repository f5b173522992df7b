"""What can only be worked out over a whole request, once those before it are published."""
