"""The pages of loads, with their pointers and error stacks."""
