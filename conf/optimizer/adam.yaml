_target_: torch.optim.Adam
lr: 1e-3
weight_decay: 0.0
betas: [0.9, 0.999]
eps: 1e-8
amsgrad: false
