# From the checkout: `conda env create -f environment.yml`. It needs no root, as conda brings SUMO's system libraries.
# The Python packages are those of pyproject.toml, at the versions in requirements.lock.
name: tlcrl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - gxx # lets torch compile the learner's update
  - libexpat
  - libgcc # holds libatomic
  - libgl
  - xorg-libx11
  - xorg-libxext
  - xorg-libxrender
  - pip:
      - --constraint requirements.lock
      - --editable .
