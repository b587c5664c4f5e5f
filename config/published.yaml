# Every contestant at its fair settings, with the slow ones on one split.
contestants:
  [srtool, evolution, qlattice-bic, qlattice-aic, operon, ebm,
   linear, lasso-0.01, lasso-0.05, lasso-0.1, tree-1, tree-2, tree-4, tree-6,
   forest-50, forest-100, forest-200, forest-400,
   boosting-50, boosting-100, boosting-200, boosting-400]

# These take hours, so they are ranked on the cases that have a record: split 0 of 45 sets. To add
# to those, run with --config 'recorded_only=[]'.
recorded_only: [qlattice-bic, qlattice-aic, ebm]

models:
  # For a machine with no GPU: at most 12 generations of 64, not 30 of 128.
  evolution:
    splits: [0]
    settings: {effort: quick}

  qlattice-bic: {splits: [0]}
  qlattice-aic: {splits: [0]}
  operon: {splits: [0]}
  ebm: {splits: [0]}

weather:
  searches:
    evolution: {effort: quick}
  tested: [guided]
