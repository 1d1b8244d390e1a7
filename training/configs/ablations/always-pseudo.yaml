# Every sample is completed with placeholders.
extends: ../paper.yaml
out: runs/always-pseudo
pseudo_share: 1
