channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      # Relative to the copy of this file in .snakemake/conda.
      - -e ../..[gpu]
