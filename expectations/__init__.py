"""Great Expectations suites. Each expectation bounds a check's statistic in a profile table."""
