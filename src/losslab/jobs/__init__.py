"""A job as typed values, and the upkeep of its folder. Both engines use this."""
