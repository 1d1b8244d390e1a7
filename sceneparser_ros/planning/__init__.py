"""From a task in words and a scene to steps that a robot can act on."""
