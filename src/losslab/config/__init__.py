"""Hydra: compose, quote and check a job's configuration, and build typed objects from it."""
