"""What a sound log is, as Great Expectations suites.

A suite runs on a profile of the log: a row for each finding, and a column for each quantity.
`meta.checks` lists the checks that measure an expectation's quantity.
"""
