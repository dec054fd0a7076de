"""This package finds the rows, and has the cluster add them up by period and group."""
