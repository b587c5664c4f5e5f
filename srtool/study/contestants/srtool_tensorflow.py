"""srtool on its TensorFlow back end. Importing TensorFlow is not timed; compiling its graph is."""

import tensorflow  # noqa: F401

from srtool.study.contestants import srtool


class Adapter(srtool.Adapter):
    packages = (*srtool.Adapter.packages, "tensorflow")
