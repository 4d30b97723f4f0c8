"""Heads, links, losses, penalties and schedules, in plain torch."""
