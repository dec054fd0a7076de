"""This package owns the summary row, and is the only code that searches an index of summaries."""
