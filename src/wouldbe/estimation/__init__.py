"""From scores to estimates with intervals. Nothing here fits a model or runs a policy."""
