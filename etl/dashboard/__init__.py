"""This package makes a Grafana dashboard for one index of summaries."""
