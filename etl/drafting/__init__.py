"""`profile draft` samples documents, plans how to read them, and writes that as a commented profile."""
