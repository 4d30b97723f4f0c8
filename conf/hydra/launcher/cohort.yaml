# Jobs of the same shape train as one stacked model. Workers share the cohorts out.
_target_: hydra_plugins.losslab_launcher.launcher.CohortLauncher
workers: auto
cohort_size: 40
cohort_megabytes: 256
