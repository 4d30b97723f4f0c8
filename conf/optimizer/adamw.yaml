_target_: torch.optim.AdamW
lr: 3e-3
weight_decay: 0.01
betas: [0.9, 0.999]
eps: 1e-8
amsgrad: false
