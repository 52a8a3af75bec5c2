"""Finds the pages that answer a query, by meaning (Chroma) and by keywords (SQLite). Start at `searcher`."""
