# The Makefile adds Detectron2 to this: the CUDA build on a machine with an NVIDIA GPU, else the CPU build.
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - numba=0.68
  - pip
  - pip:
      - av==19.1.0
      - huggingface_hub==2.9.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - opencv-python-headless==5.1.0.95
      - safetensors==0.8.0
      - scipy==1.18.1
      - transformers==5.27.1  # the tests' oracle and a benchmark peer
      - openvino==2026.5.1  # an optional runtime
      - triton==3.6.0; sys_platform == "linux" and platform_machine == "x86_64"
      - mypy==2.5.0
      - pytest==9.2.0
      - ruff==0.17.8
