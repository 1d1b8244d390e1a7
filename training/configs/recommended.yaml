# The paper's schedule, also teaching whole scenes and the empty answer for an absent target.
extends: paper.yaml
out: runs/recommended

scene_share: 0.25
absent_share: 0.15
prompts: evaluation  # exactly what the node will ask
jpeg_quality: null
gradient_checkpointing: auto
