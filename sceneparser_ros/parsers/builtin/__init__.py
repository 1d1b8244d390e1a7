"""The built-in parser: small heads on three frozen networks, DETR, DINOv2 and SigLIP."""
