"""Deletes or relabels stored usage, and takes that back.

`criteria` says which events are meant, and `preview` what they add up to. `orders` records a correction or its undoing.
`jobs` carries those out in `steps`, with the SQL in `deleting`, `sent_again` and `relabelling`.
"""
