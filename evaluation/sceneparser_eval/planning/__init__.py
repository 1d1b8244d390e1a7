"""The paper's planning probe, as a measurement."""
