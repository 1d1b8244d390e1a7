"""Ids, and the last parse moved to the current frame."""
