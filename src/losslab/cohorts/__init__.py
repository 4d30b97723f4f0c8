"""The cohort engine: many jobs as one stacked model, in a plain torch loop. Never imports Lightning."""
