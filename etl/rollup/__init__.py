"""The main job: query, rows, plan, apply."""
