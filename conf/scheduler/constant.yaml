_target_: losslab.models.schedules.Constant
