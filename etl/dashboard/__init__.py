"""A Grafana dashboard for one index of summaries."""
