"""Fitting and predicting on a `dask.distributed` cluster. It needs the `dask` extra."""

from qpmaxsum.cluster.data import Data

__all__ = ["Data"]
