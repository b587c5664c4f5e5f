"""srtool on its TensorFlow back end. A missing package fails the job before any fit."""

import gc

from srtool.fitting.backend import open_backend
from srtool.study.contestants import srtool

open_backend("tensorflow")
# Otherwise every full collection during a fit walks all of TensorFlow's objects.
gc.freeze()


class Adapter(srtool.Adapter):
    packages = (*srtool.Adapter.packages, "tensorflow")
