"""What each record of a store has given to a target, so that exactly that can be taken back."""
