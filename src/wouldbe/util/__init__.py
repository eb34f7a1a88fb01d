"""Small tools that know nothing of off-policy evaluation."""
