"""Slurm: one typed reader of its output, which serves `collect slurm` and `jobinfo`."""
