"""Tests for features and candidates that know what came after the decision."""
