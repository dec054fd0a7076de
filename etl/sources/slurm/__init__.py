"""This package is one typed reader of Slurm's output, which serves `collect slurm` and `jobinfo`."""
