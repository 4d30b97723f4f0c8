"""Heads, links, losses and penalties, in plain torch."""
