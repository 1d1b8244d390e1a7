"""What every layer shares: the tree, frames, cameras, boxes, errors and configuration."""
