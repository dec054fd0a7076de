"""Statements bill for a report's totals.

`lines` prices them and rounds the money, `adjustments` sets them against what the `ledger` says was issued,
`statements` gives each payer theirs, and `folder` writes the `page` of each and the `summary` for finance.
`itemize` lists the records behind the lines.
"""
