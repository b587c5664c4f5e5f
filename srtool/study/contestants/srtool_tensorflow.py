"""srtool on its TensorFlow back end."""

from srtool.study.contestants import srtool


class Adapter(srtool.Adapter):
    packages = (*srtool.Adapter.packages, "tensorflow")
