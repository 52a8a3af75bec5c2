"""The tree of attempts: verdicts, stops, briefs and finishing."""

DEFAULT_TOKENS = 4000
"""How long a brief may be. It is here so that the command line can show it without loading the engine."""
