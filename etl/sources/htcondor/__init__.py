"""This package makes spans of an HTCondor pool's machines and runs."""
