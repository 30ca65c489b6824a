"""Positions in users' tables."""

import pandas as pd
from pyproj import CRS
from pyproj.exceptions import CRSError

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, transformer
from geopipe.core.tables import Table

IMAGE_COLUMN = {
    "image": (
        "image_path",
        "photo",
        "file",
        "filename",
        "image_name",
        "image_file_name",
        "photo_name",
        "picture",
        "name",
        "label",
    )
}
PLACE_COLUMNS = {
    "latitude": ("lat", "gps_latitude", "lat_deg"),
    "longitude": ("lon", "long", "lng", "gps_longitude", "lon_deg"),
    "x": ("easting", "east", "x_m", "easting_m"),
    "y": ("northing", "north", "y_m", "northing_m"),
    "crs": ("epsg",),
}


def has_places(table: Table) -> bool:
    return any(name in table for name in ("latitude", "longitude", "x", "y"))


def read_places(table: Table, crs: str | None) -> pd.DataFrame:
    """`longitude` and `latitude` of each row; NaN where it is blank or at (0, 0)."""
    if "x" in table and "latitude" not in table:
        table.require("y")
        x, y = table.numbers("x"), table.numbers("y")
        names = (
            [crs]
            if crs
            else table.cells.get("crs", pd.Series()).replace("", None).dropna().unique()
        )
        if len(names) != 1:
            raise GeopipeError(
                f"{table.path} has x and y but not one CRS. Give `positions_crs`, such as EPSG:2157."
            )
        try:
            longitude, latitude = transformer(CRS.from_user_input(names[0]), WGS84).transform(
                x.to_numpy(), y.to_numpy()
            )
        except CRSError as error:
            raise GeopipeError(
                f"'{names[0]}' is not a CRS. Give its code, such as EPSG:2157."
            ) from error
        places = pd.DataFrame({"longitude": longitude, "latitude": latitude}, index=x.index)
        table.refuse(
            x.notna() & y.notna() & ~(places["latitude"].abs() <= 90),
            "x",
            f"which lies outside {names[0]}",
        )
    else:
        table.require("latitude", "longitude")
        x, y = table.numbers("longitude", -180, 180), table.numbers("latitude")
        table.refuse(
            y.abs() > 90, "latitude", "which is beyond 90; are latitude and longitude swapped?"
        )
        places = pd.DataFrame({"longitude": x, "latitude": y})
    return places.mask(x.isna() | y.isna() | ((x == 0) & (y == 0)), axis=0)
