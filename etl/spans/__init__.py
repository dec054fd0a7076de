"""The span and its index, for every collector."""
