# Everything that builds ppipe, without root: see docs/install.md.
name: ppipe
channels:
  - conda-forge
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - make
  - hdf5 >=2 nompi*
  - yaml
  - zlib
  - libdeflate
  - zstd
  - lz4-c
  - blosc
