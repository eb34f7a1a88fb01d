"""Each estimator is a short pure function from scores to ratios for the reducer."""
