"""Totals of the summaries in resource-hours, and one renderer per format."""
