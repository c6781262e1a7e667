from setuptools import find_packages, setup

setup(
    name="stdnet_d2",
    version="0.2.0",
    description="Very small object detection in video, on Detectron2",
    license="Apache-2.0",
    python_requires=">=3.10",
    # configs/ travels with the package, so an installed copy can train too.
    packages=[*find_packages(include=["stdnet_d2*"]), "stdnet_d2.configs"],
    package_dir={"stdnet_d2.configs": "configs"},
    package_data={
        "stdnet_d2": ["weights/*.pth"],
        "stdnet_d2.configs": ["*.yaml", "*/*.yaml"],
    },
    # Detectron2 is not on PyPI. It brings torch, torchvision, fvcore and pycocotools.
    install_requires=[
        "av>=14.1",
        "huggingface_hub",
        "numba>=0.60",
        "numpy",
        "onnx",
        "onnxruntime>=1.17",
        "opencv-python-headless>=4.8",
        "pillow",
        "pyyaml",
        "safetensors",
        "scipy",
        "tabulate",
        "tensorboard",
        "tqdm",
    ],
    entry_points={"console_scripts": ["stdnet-d2 = stdnet_d2.cli:main"]},
)
