"""A tier has the same summaries at a coarser interval, so that the fine rows can be deleted."""
