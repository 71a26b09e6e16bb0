# The development environment that ./run builds. detectron2 is not on PyPI, and
# pip's torch is a CUDA build of several GB, so both come from conda-forge.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - detectron2=0.6=cpu*
  - pytorch=2.10.*=cpu*
  - torchvision=*=cpu*
  - setuptools<82 # detectron2 imports pkg_resources
  - actionlint
