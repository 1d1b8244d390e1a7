"""Detectors, segmenters and embedders, behind the small interfaces in `interfaces.py`.

`grounding_dino`, `sam2`, `sam3` and `pretrained` import transformers, so parsing never uses them.
"""
