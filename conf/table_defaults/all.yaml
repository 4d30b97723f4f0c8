# @package _global_
trainer: {max_epochs: 20}
