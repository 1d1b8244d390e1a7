"""Small published networks, with fixed weights, that run without transformers.

Importing transformers takes longer than all the rest of a start. Tests hold each to its own.
"""
