_target_: torch.optim.Adagrad
lr: 1e-2
weight_decay: 0.0
eps: 1e-10
