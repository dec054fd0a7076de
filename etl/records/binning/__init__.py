"""The cluster bins records with Painless scripts, under a paged composite aggregation."""
