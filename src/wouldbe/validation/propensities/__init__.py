"""Tests of the logged propensities against the actions that were drawn."""
