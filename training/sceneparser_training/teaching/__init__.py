"""Teaching the built-in parser new objects and parts, from labelled photographs."""
