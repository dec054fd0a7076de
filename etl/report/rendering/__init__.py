"""This package has one renderer for each format."""
