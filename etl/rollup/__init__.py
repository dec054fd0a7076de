"""A run goes in a straight line: options, preparing, computing, judging by history, and writing."""
