# No sample is completed with placeholders.
extends: ../paper.yaml
out: runs/no-pseudo
pseudo_share: 0
