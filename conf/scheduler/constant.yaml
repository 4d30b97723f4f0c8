_target_: losslab.training.schedules.Constant
