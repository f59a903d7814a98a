"""Sums of events by hour, day and month, from which every page and report is read.

Reading: `sums` is the way in. `buckets` picks the tables, and `totals` turns their rows into money.
`histograms` holds the percentiles, and `freshness` says how far the sums are behind the events.

Writing: `jobs` adds new events and `repricing` applies price changes. Both use the SQL in `adding`, `levels` and
`pricing`, and the rates that `applied_rates` has written down. Each step runs under the lock in `transactions`.
`compacting` shortens the histograms of finished days, and `freezing` drops the events of old months.
"""
