"""This package has the span and its index, which every collector shares."""
