"""This package checks what the user typed, and the files that they named, against the index."""
