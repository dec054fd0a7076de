"""Drafts a profile from an index: a sample of it, guesses from the sample, and the commented text."""
