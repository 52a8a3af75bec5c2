"""The tree of attempts: verdicts, stops, briefs and finishing."""
