# A few hundred to a few thousand of your own images, on one 24 GB GPU.
extends: recommended.yaml
model: SceneParser/SceneParser-model
out: runs/lora

lora: {rank: 32, alpha: 64}
batch_size: 16
stages:
  - {epochs: 3, pseudo_share: 0.0, learning_rate: 2.0e-4, vision_learning_rate: 2.0e-5}
  - {epochs: 4, pseudo_share: 0.3, learning_rate: 1.0e-4, vision_learning_rate: 1.0e-5}
  - {epochs: 3, pseudo_share: 0.5, learning_rate: 6.0e-5, vision_learning_rate: 6.0e-6}
