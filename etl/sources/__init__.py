"""Collectors, which write spans and know nothing of the rollup."""
