# Teaches the small stand-in a new kind of object. docs/training.md has the commands.
extends: recommended.yaml
model: tests/data/standin
out: runs/standin

batch_size: 16
bf16_on_cpu: true
compile: false  # the model is too small to repay it
synonyms_by_meaning: false  # the tabletop's names are all distinct
stages:
  - {epochs: 3, pseudo_share: 0.0, learning_rate: 1.0e-3, vision_learning_rate: 3.0e-4}
  - {epochs: 4, pseudo_share: 0.3, learning_rate: 5.0e-4, vision_learning_rate: 1.5e-4}
  - {epochs: 3, pseudo_share: 0.5, learning_rate: 3.0e-4, vision_learning_rate: 9.0e-5}
