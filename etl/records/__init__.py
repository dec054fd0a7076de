"""This package is the only code that searches an index of records."""
