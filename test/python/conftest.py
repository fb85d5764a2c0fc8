"""Tests of the Python package, as it stands in the build folder, or in $TIRX_BUILD."""

from built_package import private_cache  # noqa: F401
