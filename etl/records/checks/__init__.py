"""These checks find what would make a rollup of an index fail, or give nonsense."""
