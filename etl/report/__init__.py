"""A report on the summaries is made in four steps.

`asking` checks a question and its files, `totalling` has the cluster add up the rows, `deriving` turns those
sums into figures, and `rendering` writes them out. `api` joins the steps, for the command and for Python.
"""
