# Memory, run time and GPUs are requested by the rules. Name your site's account and partitions:
#
# default-resources:
#   slurm_account: my-account
#   slurm_partition: cpu
set-resources:
  fit_gpu: &gpu_jobs
    slurm_partition: gpu
  weather_fit_gpu: *gpu_jobs
  weather_trials_gpu: *gpu_jobs

executor: slurm
jobs: 100
latency-wait: 60
keep-going: true

# Most fits take seconds, so many share one submission.
groups:
  fit: short_fits
group-components:
  short_fits: 8
