"""History decides which fresh rows may replace stored ones."""
