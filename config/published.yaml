# The run behind results/published. The local copy of PMLB lacked the three million-row sets.
pmlb_dir: ../shared/data/pmlb

models:
  # The machine had no GPU, so evolution bred at most 12 generations of 64, not 30 of 128.
  evolution:
    settings: {effort: quick}

  # The slow peers stop at split 0.
  qlattice-bic: {splits: [0]}
  qlattice-aic: {splits: [0]}
  operon: {splits: [0]}
