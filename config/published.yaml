# The run behind results/published. The local copy of PMLB lacked the three million-row sets.
pmlb_dir: ../shared/data/pmlb

# The slow peers stop at split 0.
models:
  qlattice-bic: {splits: [0]}
  qlattice-aic: {splits: [0]}
  operon: {splits: [0]}
