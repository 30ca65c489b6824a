"""Kriging and fusion on simulated 10 ha fields. Each photo's estimate is the truth plus an error."""

import resource
import time
from statistics import NormalDist

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.inference.engine import Device
from geopipe.inference.loading import load_model
from geopipe.measures.clover.measure import Clover
from geopipe.survey.cells import Regions, cell_centres, make_cells
from geopipe.survey.estimates.from_photos import MeasuredPhotos, estimate_from_photos
from harness import table

SEEDS, PHOTOS = 20, 200
SIDE_M, CELL_M, RANGE_M, SD, MEAN = 315, 5.0, 100.0, 0.15, 0.35
CLOVER = Clover(load_model("clover-close"), Device())
ERROR = CLOVER.model.card.errors["clover_fraction"]
SITE_SD = float(ERROR.total_sd(MEAN) * ERROR.site_share)
OWN_SD = float(ERROR.total_sd(MEAN) * np.sqrt(1 - ERROR.site_share**2))


def regions_of(shapes):
    fields = gpd.GeoDataFrame(
        {"field": [str(number) for number in range(len(shapes))]}, geometry=list(shapes), crs=32629
    )
    return Regions(fields, make_cells(fields, CELL_M), CELL_M, has_boundary=True)


def mapped(regions, points_m, estimates, covariates=None):
    photos = gpd.GeoDataFrame(
        {"gsd_m": 0.001, "scale_sd": np.zeros(len(points_m))},
        geometry=shapely.buffer(shapely.points(points_m), 0.25, quad_segs=1),
        crs=32629,
    )
    columns = pd.DataFrame(
        {
            "observed_m2": 0.21,
            "clover_fraction": estimates,
            "clover_fraction_sd": ERROR.total_sd(estimates),
            "withheld": None,
        }
    )
    looks = None if covariates is None else pd.DataFrame(covariates, regions.cells.index)
    frame, report = estimate_from_photos(MeasuredPhotos(CLOVER, photos, columns), regions, looks)
    return (
        frame["clover_fraction"].to_numpy(),
        frame["clover_fraction_sd"].to_numpy(),
        report["clover_fraction"],
    )


def rmse(errors):
    return float(np.sqrt(np.nanmean(np.square(errors))))


def trials():
    whole = regions_of([shapely.box(0, 0, SIDE_M, SIDE_M)])
    farm = regions_of(
        [
            shapely.box(x, y, x + 105, y + 65).intersection(whole.fields.geometry[0])
            for x in (0, 105, 210)
            for y in range(0, 315, 65)
        ]
    )
    xy, farm_xy = cell_centres(whole.cells), cell_centres(farm.cells)
    in_whole = pd.MultiIndex.from_arrays(xy.T).get_indexer(pd.MultiIndex.from_arrays(farm_xy.T))
    paddock = farm.cells.index.get_level_values("region").to_numpy()
    at_fence = farm.cells.centroid.distance(farm.fields.boundary.union_all()).to_numpy() < CELL_M
    covariance = SD**2 * np.exp(-np.linalg.norm(xy[:, None] - xy, axis=2) / RANGE_M)
    root = np.linalg.cholesky(covariance)
    rows = []
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        pattern, *others = (root @ rng.standard_normal((len(xy), 6))).T
        truth, chosen = MEAN + pattern, rng.choice(len(xy), PHOTOS, replace=False)
        noise = OWN_SD * rng.standard_normal(PHOTOS)
        # Even quantiles, because twenty random biases would make the coverage a lottery.
        seen, bias = truth[chosen] + noise, SITE_SD * NormalDist().inv_cdf((seed + 0.5) / SEEDS)
        best = MEAN + covariance[:, chosen] @ np.linalg.solve(
            covariance[np.ix_(chosen, chosen)] + OWN_SD**2 * np.eye(PHOTOS), seen - MEAN
        )
        plain, sd, _ = mapped(whole, xy[chosen], seen)
        own_sd = np.sqrt(sd**2 - (ERROR.total_sd(plain) * ERROR.site_share) ** 2)
        biased, biased_sd, _ = mapped(whole, xy[chosen], seen + bias)
        smooth, speckled = (
            np.column_stack([0.8 * pattern + 0.6 * part, *others[1:]])
            for part in (others[0], SD * rng.standard_normal(len(xy)))
        )
        fused = [
            mapped(whole, xy[chosen], seen, looks)
            for looks in (smooth, speckled, np.column_stack(others))
        ]
        stepped = truth[in_whole] + rng.normal(0, 0.2, 15)[paddock]
        fenced = mapped(farm, farm_xy[chosen], stepped[chosen] + noise)[0] - stepped
        unfenced = mapped(whole, farm_xy[chosen], stepped[chosen] + noise)[0][in_whole] - stepped
        rows.append(
            {
                "RMSE of kriging with the true parameters, points": 100 * rmse(best - truth),
                "RMSE of ours": 100 * rmse(plain - truth),
                "With an orthomosaic correlated 0.8, the rest of it smooth": 100
                * rmse(fused[0][0] - truth),
                "With one correlated 0.8, the rest of it cell noise": 100
                * rmse(fused[1][0] - truth),
                "With a useless one": 100 * rmse(fused[2][0] - truth),
                "Fields where the useless one was used, %": 100
                * (fused[2][2].orthomosaic == "used"),
                "Cells inside the 90% interval with no site bias, %": 100
                * np.mean(np.abs(plain - truth) < 1.645 * own_sd),
                "The same with a bias across each field, %": 100
                * np.mean(np.abs(biased - truth) < 1.645 * biased_sd),
                "15 paddocks: RMSE at the fences": 100 * rmse(fenced[at_fence]),
                "Away from the fences": 100 * rmse(fenced[~at_fence]),
                "At the fences, if they are not given": 100 * rmse(unfenced[at_fence]),
            }
        )
    table(
        (
            f"Mean of {SEEDS} fields; photo error {100 * OWN_SD:.1f}, site bias {100 * SITE_SD:.1f} points",
            "",
        ),
        pd.DataFrame(rows).mean().items(),
    )


def many_photos():
    rng = np.random.default_rng(0)
    regions, points_m = (
        regions_of([shapely.box(0, 0, 1000, 1000)]),
        rng.uniform(0, 1000, (20_000, 2)),
    )
    started = time.perf_counter()
    mapped(
        regions, points_m, MEAN + SD * np.sin(points_m[:, 0] / 60) + rng.normal(0, OWN_SD, 20_000)
    )
    print(
        f"20,000 photos on 100 ha: {time.perf_counter() - started:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB\n"
    )


if __name__ == "__main__":
    many_photos()
    trials()
