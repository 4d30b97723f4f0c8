"""Scores and predictions of trained models. Never imports Lightning."""
