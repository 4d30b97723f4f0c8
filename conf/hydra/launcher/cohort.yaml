# Jobs with the same data, seed and shape train as one stacked model. Workers share the cohorts out.
_target_: hydra_plugins.losslab_launcher.launcher.CohortLauncher
workers: auto # one for each core, or for each GPU
cohort_size: 40 # the most jobs in a cohort; 1 runs each job alone
cohort_megabytes: 256 # and roughly the most memory that its members may take
