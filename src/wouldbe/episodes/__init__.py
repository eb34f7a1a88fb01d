"""The models and diagnostics that only episodes need. `kinds.episodes` puts them together."""
