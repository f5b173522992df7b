"""What happens with nobody at the screen: chains, schedules and alerts."""
