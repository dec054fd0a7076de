"""This package checks the source and the stored rows."""
