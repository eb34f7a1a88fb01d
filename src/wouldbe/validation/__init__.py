"""Decides whether a log is fit to be evaluated. `validate` is the one entry."""

from wouldbe.validation.stages import RefusedLogError, Validation, validate

__all__ = ["RefusedLogError", "Validation", "validate"]
