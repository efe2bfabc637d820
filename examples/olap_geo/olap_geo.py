"""An extension with a function over batches, one over rows, and a table function.

After `pip install ./examples/olap_geo`, the statement `LOAD geo` makes them available.
"""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

if TYPE_CHECKING:
    from olap.api.extensions import Registry

EARTH_RADIUS_KM = 6371.0


def distance_km(*degrees: pa.Array) -> NDArray[np.float64]:
    """From one latitude and longitude to another, along the surface."""
    north, east, to_north, to_east = (np.radians(each.to_numpy()) for each in degrees)
    along = np.sin((to_north - north) / 2) ** 2
    across = np.cos(north) * np.cos(to_north) * np.sin((to_east - east) / 2) ** 2
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(along + across)))


def hemisphere(latitude: float) -> str:
    return "north" if latitude >= 0 else "south"


def grid(step: int = 30) -> dict[str, NDArray[np.int64]]:
    """Points over the whole globe, so many degrees apart."""
    north, east = np.meshgrid(np.arange(-90, 91, step), np.arange(-180, 180, step))
    return {"latitude": north.ravel(), "longitude": east.ravel()}


def register(registry: "Registry") -> None:
    registry.create_function("distance_km", distance_km, ["DOUBLE"] * 4, "DOUBLE", type="arrow")
    registry.create_function("hemisphere", hemisphere)
    registry.create_table_function("grid", grid)
