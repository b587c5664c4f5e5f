# The classification track. Its results go to results/classification.
task: classification
weather: null

# PMLB sets with at least 500 rows, at the last commit that holds the files themselves.
download:
  url: https://github.com/EpistasisLab/pmlb/raw/0820182add/datasets
datasets:
  - name: analcatdata_authorship
    sha256: [1b26db950ef47fb34fb31958dd18912e279e6a668b0b88834182d303d616b88d]
  - name: analcatdata_dmft
    sha256: [2bdda1022a866fd7fa6307e667173c821c206ae007308fb54cf580d668e01e6c]
  - name: australian
    sha256: [7f3e5e96b80f5217830cdd198d33b4262cbded4f7cc22981daaa5d61fdcb8329]
  - name: breast_w
    sha256: [cad1a46f50ff7ff713e8abdff5837ebb28ddb9be5823c5fa35c85ee14400760b]
  - name: churn
    sha256: [7a8bf22bd4c0845187d4d6eb39b215181ba149834b851430a68052a7a3a86bcc]
  - name: cmc
    sha256: [ab5d7d023fe766a4a0724b99621cd18cf0a3c644db3b7599a604d6b68a30511f]
  - name: credit_g
    sha256: [039c48aaf10d8ca444c2799123ff37f99c5a98402884e2df66d92cdaac09f53b]
  - name: hypothyroid
    sha256: [da3dd345d4cbdaeda8c1d0f3c91cb6ee45eb6dc6a40b6668933806a9e653ad26]
  - name: irish
    sha256: [b83ed3585be7a593faa1ae58d7021bed6ffa1af2e3d8298cdfb8f1bc2a0f2879]
  - name: profb
    sha256: [dee348826f188c8aaa54cb4537f9dc27afd14b077d8484f451f92f46ee255675]
  - name: segmentation
    sha256: [980ba4342d2fe489793cc3431678318f8d1467fe6bf6a687eb18bfc2267a049f]
  - name: spambase
    sha256: [735e8d43f7ee78ac54ca17404510e95f4c8b364a721e4d9532a1b3221ed70961]
  - name: tokyo1
    sha256: [cc56489ff84d05337006dd509c1c5cf3a531a408d4e7e4432f73e797fe06face]
  - name: vehicle
    sha256: [dad03273414ae7127e30b6e4e66df90319a148b37ead5dd376dd140be5baedc4]
  - name: wdbc
    sha256: [a39fc5f054db506e83a4a4ec47eba1f7f9bf9bfdc983174e699312f32f42f1f5]
  - name: wine_quality_red
    sha256: [6402396156d04f7269074f4e58fa40ad1147f9298179bf388962d6ef9f916824]
  - name: yeast
    sha256: [705c335a0d7edb3edf247ea313f2ae334086ce3e6bf4e1b64a8b306befd1c816]

contestants: [srtool, logistic, forest, boosting, ebm]
# It takes minutes a fit. To add to its records, run with --config 'recorded_only=[]'.
recorded_only: [ebm]

scorecard:
  field: [logistic, forest, boosting, ebm]

families:
  logistic: {label: Logistic regression, interpretable: true}

models:
  ebm: {splits: [0]}
  logistic:
    family: logistic
    adapter: scikit_learn
    settings: {estimator: sklearn.linear_model.LogisticRegression, standardise: true, max_iter: 1000}
  forest:
    family: forest
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.RandomForestClassifier, n_estimators: 400}
  boosting:
    family: boosting
    adapter: scikit_learn
    settings: {estimator: sklearn.ensemble.GradientBoostingClassifier}
