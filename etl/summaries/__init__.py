"""The summary row and its index: schema, identity, reading and writing."""
