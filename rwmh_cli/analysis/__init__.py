"""Pure functions of draws: diagnostics, verdicts and the best scale."""
