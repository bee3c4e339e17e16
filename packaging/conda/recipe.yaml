# One package, for the CPU and one rank: the command, libppipe and `import ppipe`. See docs/install.md.
context:
  version: 0.2.0 # a test below holds this to CMakeLists.txt

package:
  name: ppipe
  version: ${{ version }}

source:
  path: ../..

build:
  python:
    version_independent: true # it calls libppipe through ctypes
  dynamic_linking:
    # The script does it. The Python package's libraries would get paths from their place in the archive, which
    # is not where they are installed.
    binary_relocation: false
  script:
    - >-
      cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib
      -DCMAKE_PREFIX_PATH="$PREFIX" -DHDF5_ROOT="$PREFIX" -DPython3_EXECUTABLE="$PYTHON"
      -DPPIPE_PYTHON=ON -DPPIPE_CUDA=OFF -DPPIPE_MPI=OFF
    - cmake --build build -j "$CPU_COUNT"
    - cmake --install build
    - cp -r build/python/ppipe "$SP_DIR"
    - patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$PREFIX/bin/ppipe" "$PREFIX/lib/libppipe.so"
    - patchelf --force-rpath --set-rpath '$ORIGIN:$ORIGIN/../../../..' "$SP_DIR"/ppipe/lib/*.so*

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - cmake >=3.20
    - ninja
    - patchelf
  host:
    - python
    - hdf5 * nompi*
    - yaml
    - zlib
    - libdeflate
    - zstd
    - lz4-c
    - blosc
  run:
    - python >=3.10
    - numpy >=1.23
    # The Python package holds a renamed copy of this very build, and needs the libraries that it needs.
    - ${{ pin_compatible('hdf5', exact=True) }}
  ignore_run_exports:
    from_package: [python]

tests:
  - package_contents:
      include: [ppipe.h]
      lib: [ppipe]
      files: [share/man/man1/ppipe.1]
  - script:
      - ppipe --version | grep -Fx "ppipe ${{ version }}"
      # The Python package finds the environment's libraries by its own path, not by luck.
      - ldd "$PREFIX"/lib/python3.*/site-packages/ppipe/lib/libppipe.so | grep 'libyaml.*site-packages'
      - cp -r "$PREFIX/share/ppipe/configs" "$PREFIX/share/ppipe/sample_data" .
      - ppipe run configs/quickstart.yaml -o by_command.h5
      - python -c 'import ppipe; ppipe.run("configs/quickstart.yaml", output="by_python.h5")'
      - ppipe diff by_command.h5 by_python.h5

about:
  summary: Streams HDF5 and netCDF-4 arrays through stages, with the same bits on every run
