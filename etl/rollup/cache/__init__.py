"""Spares a run the bins whose records have not changed. Whatever goes wrong with it costs only time."""
