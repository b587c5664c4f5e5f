channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - statsforecast>=2
