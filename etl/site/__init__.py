"""A site is one file that says what to collect, summarize and keep, and how to report on it."""
