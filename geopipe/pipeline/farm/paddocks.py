"""A survey's fields, with the attributes that their boundary and their farm hold today."""

from pathlib import Path

import geopandas as gpd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.farming.home import FIELDS, SETTINGS, Farm
from geopipe.prescription.attributes import recognise
from geopipe.prescription.layout import mapped_fields
from geopipe.survey.boundaries import with_current_attributes
from geopipe.survey.survey import Survey

_LEAST_SHARE = 0.9  # another boundary of the same paddock differs a little


def _is_a_farms(boundary: Path) -> bool:
    """Also after the farm was moved or copied."""
    return boundary.name == FIELDS and (
        boundary.with_name(SETTINGS).exists() or not boundary.exists()
    )


def current_fields(survey: Survey, farm: Farm | None) -> gpd.GeoDataFrame:
    fields, stamp = mapped_fields(survey), survey.summary.boundary
    if farm is None:
        return with_current_attributes(fields, stamp)
    if stamp and _is_a_farms(Path(stamp.path.replace("\\", "/"))):
        stamp = stamp.but(path=str(farm.boundary.absolute()))
    fields = with_current_attributes(fields, stamp)
    for name in farm.strangers(fields["field"]):
        raise GeopipeError(
            f"Field {name} is not a paddock of the farm in {farm.folder}. Map the survey again with no `boundary`, and it takes the farm's."
        )
    # Mapped with another boundary, it is held to the limits of both.
    farms = farm.paddocks.set_index("field").reindex(fields["field"]).set_axis(fields.index)
    inside_m2 = shapely.area(
        shapely.intersection(
            fields.geometry.to_numpy(), farms.geometry.to_crs(fields.crs).to_numpy()
        )
    )
    for name in fields["field"][~(inside_m2 > _LEAST_SHARE * fields.area)]:
        raise GeopipeError(
            f"Paddock {name} has been removed or made smaller since this survey was mapped. Run `geopipe map` again; that needs no new inference."
        )
    for heading in recognise(farms.columns):
        if heading not in fields:
            fields = fields.assign(**{heading: farms[heading]})
        elif (
            differs := farms[heading].notna()
            & farms[heading].astype(str).ne(fields[heading].astype(str))
        ).any():
            fields = fields.assign(**{f"{heading}_": farms[heading].where(differs)})
    return fields
