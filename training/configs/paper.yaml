# The paper's recipe: AdamW with cosine decay in each stage, under DeepSpeed ZeRO-2 with torchrun.
model: IDEA-Research/Rex-Omni
annotations: datasets/train.jsonl
out: runs/paper

stages:
  - {epochs: 3, pseudo_share: 0.0, learning_rate: 2.0e-5, vision_learning_rate: 2.0e-6}
  - {epochs: 4, pseudo_share: 0.3, learning_rate: 1.0e-5, vision_learning_rate: 1.0e-6}
  - {epochs: 3, pseudo_share: 0.5, learning_rate: 6.0e-6, vision_learning_rate: 6.0e-7}
batch_size: 256  # the paper's 16 GPUs x 2 samples x 8 accumulations, on any number of GPUs
warmup_ratio: 0.03
weight_decay: 0.01
max_grad_norm: 1.0
bf16: true
max_length: 4096
gradient_checkpointing: always  # `auto` gives the same gradients sooner

# The authors' data: present categories only, asked for in 48 ways, on recompressed images.
prompts: authors
scene_share: 0
absent_share: 0
jpeg_quality: 75
