# In a clone: conda env create -f environment.yml
name: numldl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  # conda-forge has no Numba for this Python, so pip takes the libraries from pyproject.toml.
  - pip:
      - .[all]
