"""Preparing settles what a run will cover, and refuses a run that should not begin."""
