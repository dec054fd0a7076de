"""This is `jobinfo`. It must start quickly, so nothing here imports the cluster client or pydantic."""
