# The Makefile adds Python, PyTorch and Detectron2 to this, in their CUDA or their CPU builds.
channels:
  - conda-forge
dependencies:
  - filelock
  - mediamtx=1.17.1  # the tests' RTSP server
  - numba=0.68
  - pip
  - pip:
      - av==19.2.0
      - huggingface_hub==2.9.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - opencv-python-headless==5.1.0.95
      - safetensors==0.8.0
      - scipy==1.18.1
      - transformers==5.27.1  # the tests' oracle and a benchmark peer
      - openvino==2026.5.1  # an optional runtime
      - attrs==26.2.0  # from here to shapely: what Datumaro, a test oracle, needs
      - imagesize==2.0.3
      - json-stream==2.5.5
      - lxml==6.2.1
      - orjson==3.13.0
      - pandas==3.1.2
      - shapely==2.2.0
      - mypy==2.5.0
      - pytest==9.2.0
      - pytest-xdist==3.9.0
      - ruff==0.17.8
