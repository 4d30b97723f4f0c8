"""The Lightning engine: one job through a Trainer."""
