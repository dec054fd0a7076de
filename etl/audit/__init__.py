"""Checks on the source and the stored rows."""
