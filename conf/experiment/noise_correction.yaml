# @package _global_
# python -m src.train experiment=noise_correction
# Patrini et al. (2017), "Making Deep Neural Networks Robust to Label Noise", on MNIST. When 60% of five
# digits carry a similar digit's label, cross-entropy falls to about 53%. Told the noise, `forward` keeps 97%.
defaults:
  - override /optimizer: adagrad
  - override /scheduler: constant

model: {hidden: [128, 128], dropout: 0.2, init: kaiming} # the dropout of the authors' code
optimizer: {eps: 1e-6}
data: {normalize: false, val_size: 6000, batch_size: 128}
trainer: {max_epochs: 40, check_val_every_n_epoch: 40} # the last weights count

compare:
  within: [data.label_noise, data.label_flips]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: >-
        {label_noise:0.0},
        {label_noise:0.2},
        {label_noise:0.2,label_flips:[[2,7],[3,8],[5,6],[6,5],[7,1]]},
        {label_noise:0.6,label_flips:[[2,7],[3,8],[5,6],[6,5],[7,1]]}
      loss: ce,forward
      seed: 0,1,2
