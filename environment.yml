# conda env create -f environment.yml && conda run -n numldl pip install --no-deps .
name: numldl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - llvmlite>=0.44
  - ml_dtypes>=0.5
  - narwhals>=2.0
  - numba>=0.61,<0.69
  - numpy>=2.0
  - pandas>=2.2.2
  - scipy>=1.14
  - xarray>=2025.12,<2026.10
  # the extras
  - dask-core>=2025.12
  - distributed>=2025.1
  - jinja2>=3.1.2
  - matplotlib-base>=3.9
  - pooch>=1.8.2
  - tqdm>=4.66
  # the tests
  - cftime
  - h5netcdf
  - h5py
  - hypothesis
  - mpmath
  - netcdf4
  - polars
  - pyarrow
  - pytest
  - pytest-xdist
  - scikit-learn>=1.7
  - statsmodels
  - zarr>=3.0.8
