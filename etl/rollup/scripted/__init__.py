"""Computes chunks inside the cluster, with a scripted_metric."""
