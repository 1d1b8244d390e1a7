extends: paper
model: standin
annotations: drawings/annotations.jsonl
validation: drawings/annotations.jsonl
validation_images: 1
lora: {rank: 1, alpha: 2}
batch_size: 1
checkpoint_steps: 1
stages:
  - {epochs: 1, pseudo_share: 0.5, learning_rate: 1.0e-4, vision_learning_rate: 1.0e-5}
