"""From estimates to verdicts, a recommendation and a trial plan."""
