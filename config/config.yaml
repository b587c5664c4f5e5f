# The whole study. docs/study.md describes every key.

task: regression
training_size: 250
splits: [0, 1, 2, 3, 4]

# A folder that holds PMLB's NAME.tsv.gz files, at any depth, to use instead of downloading.
pmlb_dir: null
download:
  url: https://github.com/EpistasisLab/pmlb/raw/c0fdb42d6965282dcc2b5ecd999464360731ca70/datasets
  attempts: 3
  timeout_s: 600

# Wilstrup and Kasak's choice, which gives their 48 sets.
datasets: &paper
  - {pmlb: regression, min_rows: 1000}

# The tables tell their reader of both. The Friedman sets are simulated too.
developed_on: *paper
simulated:
  [1191_BNG_pbc, 1193_BNG_lowbwt, 1196_BNG_pharynx, 1199_BNG_echoMonths, 1201_BNG_breastTumor,
   1203_BNG_pwLinear, 1595_poker, 215_2dplanes, 225_puma8NH, 344_mv, 529_pollen, banana]

# The weather station, or null for none. docs/weather.md describes these keys.
weather:
  file: examples/weather.csv
  columns: {time: time, temperature: temperature, humidity: humidity}
  searches:
    guided: {search: guided}
    evolution: {search: evolution, backend: tensorflow, device: auto}
  tested: [guided, evolution]
  season: [6, 7, 8]
  folds: 10

# The headline measures of these models. A rival that did not run is left out.
scorecard:
  models: [srtool, evolution]
  field: [lasso-0.1, boosting-400, forest-400, tree-2]
  head_to_head: [qlattice-bic, qlattice-aic, operon]
  time_against: [operon]

families:
  srtool: {label: srtool, interpretable: true}
  evolution: {label: Constituent evolution, interpretable: true}
  qlattice: {label: QLattice, interpretable: true}
  operon: {label: Operon, interpretable: true}
  ebm: {label: Explainable boosting, interpretable: true}
  linear: {label: Linear and Lasso, interpretable: true}
  tree: {label: Decision tree, interpretable: true}
  forest: {label: Random forest, interpretable: false}
  boosting: {label: Gradient boosting, interpretable: false}
  blend: {label: Blend, interpretable: false}

# Every model runs, unless a list named `contestants` picks some.
models:
  srtool:
    family: srtool
    adapter: srtool

  # Sharif's constituent search. `device` is auto, cpu or gpu.
  evolution:
    family: evolution
    adapter: srtool_tensorflow
    gpu: true
    minutes_per_fit: 5
    seconds_per_fit: 5
    settings: {search: evolution, backend: tensorflow, device: auto}

  # The QLattice's package, feyn, is licensed for non-commercial use only. Its default of
  # 10 epochs stops it while it still gains: see benchmarks/qlattice_epochs.py.
  qlattice-bic:
    family: qlattice
    adapter: qlattice
    env: qlattice
    minutes_per_fit: 25
    seconds_per_fit: 216
    settings: {criterion: bic, max_complexity: 11, n_epochs: 30}
  qlattice-aic:
    family: qlattice
    adapter: qlattice
    env: qlattice
    minutes_per_fit: 25
    seconds_per_fit: 216
    settings: {criterion: aic, max_complexity: 11, n_epochs: 30}

  linear:
    family: linear
    adapter: scikit_learn
    settings: {estimator: sklearn.linear_model.LinearRegression}
  lasso-0.01:
    family: linear
    adapter: scikit_learn
    settings: {estimator: sklearn.linear_model.Lasso, alpha: 0.01, max_iter: 100000}
  lasso-0.05:
    family: linear
    adapter: scikit_learn
    settings: {estimator: sklearn.linear_model.Lasso, alpha: 0.05, max_iter: 100000}
  lasso-0.1:
    family: linear
    adapter: scikit_learn
    settings: {estimator: sklearn.linear_model.Lasso, alpha: 0.1, max_iter: 100000}

  tree-1:
    family: tree
    adapter: scikit_learn
    settings: {estimator: sklearn.tree.DecisionTreeRegressor, max_depth: 1}
  tree-2:
    family: tree
    adapter: scikit_learn
    settings: {estimator: sklearn.tree.DecisionTreeRegressor, max_depth: 2}
  tree-4:
    family: tree
    adapter: scikit_learn
    settings: {estimator: sklearn.tree.DecisionTreeRegressor, max_depth: 4}
  tree-6:
    family: tree
    adapter: scikit_learn
    settings: {estimator: sklearn.tree.DecisionTreeRegressor, max_depth: 6}

  forest-50:
    family: forest
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.RandomForestRegressor, n_estimators: 50}
  forest-100:
    family: forest
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.RandomForestRegressor, n_estimators: 100}
  forest-200:
    family: forest
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.RandomForestRegressor, n_estimators: 200}
  forest-400:
    family: forest
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.RandomForestRegressor, n_estimators: 400}

  boosting-50:
    family: boosting
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.GradientBoostingRegressor, n_estimators: 50}
  boosting-100:
    family: boosting
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.GradientBoostingRegressor, n_estimators: 100}
  boosting-200:
    family: boosting
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.GradientBoostingRegressor, n_estimators: 200}
  boosting-400:
    family: boosting
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.GradientBoostingRegressor, n_estimators: 400}

  operon:
    family: operon
    adapter: operon
    minutes_per_fit: 2
    seconds_per_fit: 10
    settings:
      allowed_symbols: add,sub,mul,aq,sin,tanh,exp,square,constant,variable
      objectives: [r2, length]
      optimizer: lm
      optimizer_iterations: 5
      max_length: 30
      population_size: 500
      pool_size: 500
      max_evaluations: 1000000
      generations: 100000 # The evaluations run out first.

  ebm:
    family: ebm
    adapter: ebm
    minutes_per_fit: 30
    seconds_per_fit: 60

  # For short runs. A win over it says nothing of the package's defaults, above.
  ebm-light:
    family: ebm
    adapter: ebm
    minutes_per_fit: 2
    settings:
      outer_bags: 4
      interactions: 5
      max_bins: 64
      max_interaction_bins: 16
      smoothing_rounds: 100
      interaction_smoothing_rounds: 50
      early_stopping_rounds: 30
      greedy_ratio: 1.5
