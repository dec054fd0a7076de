"""This package derives the figures from the sums, orders the lines, and finds the warnings."""
