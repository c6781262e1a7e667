from setuptools import find_packages, setup

setup(
    # configs/ travels with the package, so an installed copy can train too.
    packages=[*find_packages(include=["stdnet_d2*"]), "stdnet_d2.configs"],
    package_dir={"stdnet_d2.configs": "configs"},
    package_data={
        "": ["*.html", "*.css", "*.js"],
        "stdnet_d2": ["weights/*.pth", "weights/*.onnx"],
        "stdnet_d2.configs": ["*.yaml", "*/*.yaml"],
    },
)
