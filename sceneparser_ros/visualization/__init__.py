"""Scenes as pictures and as text, for people."""
