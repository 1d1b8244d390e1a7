"""The shipped configurations. As a package, they are installed with the code."""
