"""What runs inside a routine's process and its launcher. No other process imports this package."""
