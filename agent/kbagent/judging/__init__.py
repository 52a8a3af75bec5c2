"""The one judge of candidates. It knows no language."""
