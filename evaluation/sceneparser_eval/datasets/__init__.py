"""One reader for each dataset format, for evaluation and training alike."""
