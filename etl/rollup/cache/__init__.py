"""The cache lets a run pass over the bins whose records and rows have not changed."""
