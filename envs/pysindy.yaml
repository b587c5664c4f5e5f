# PySINDy holds pandas back, so it has an environment of its own.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - pysindy>=2
