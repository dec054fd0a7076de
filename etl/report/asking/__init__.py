"""What the user typed, and the files that they named, checked against the index."""
