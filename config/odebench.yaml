# Differential equations: snakemake odebench --configfile config/odebench.yaml
odebench:
  # odeformer/odebench/strogatz_extended.json of github.com/sdascoli/odeformer (MIT).
  file: strogatz_extended.json
  conditions:
    clean: {noise: 0, dropped: 0}
    noisy: {noise: 0.05, dropped: 0}
    sparse: {noise: 0.05, dropped: 0.5}
  contestants: [srtool, pysindy]
  # Without --sdm conda: the Python of an environment that has pysindy.
  pysindy_python: python
