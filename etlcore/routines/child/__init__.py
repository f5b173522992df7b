"""What runs inside the routine's process. No other process imports this package."""
