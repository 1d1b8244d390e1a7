"""Timing our parsers beside other engines, on the same weights and frames at equal precision."""
