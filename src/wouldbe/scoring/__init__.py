"""Cross-fits a kind on the training sample, then scores the whole log."""
