"""srtool on its TensorFlow back end. Importing TensorFlow is not timed; compiling its graph is."""

import gc

import tensorflow  # noqa: F401

from srtool.study.contestants import srtool

# Otherwise every full collection during a fit walks all of TensorFlow's objects.
gc.freeze()


class Adapter(srtool.Adapter):
    packages = (*srtool.Adapter.packages, "tensorflow")
