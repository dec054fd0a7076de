"""The main job: a source is binned in chunks, which are reconciled with the stored rows."""
