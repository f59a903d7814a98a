"""Release verdicts, alert rules and delivery."""
