"""Great Expectations suites. Each expectation bounds one column of a profile: a check's statistic."""
