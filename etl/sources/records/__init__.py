"""`collect records` makes plain records of files, events and samples."""
