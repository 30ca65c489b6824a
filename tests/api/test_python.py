"""The verbs as Python sees them: their signatures, their errors, and frames in place of files."""

import inspect
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from datetime import date
from importlib.util import find_spec

import geopandas as gpd
import pandas as pd
import pytest

import geopipe
from builders import (
    ROOT,
    SUMMER,
    UTM,
    box,
    half_green,
    make_survey,
    needs,
    part_green,
    rate_at,
    refusal,
    run,
    summary_of,
    to_degrees,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.cli.commands import commands
from geopipe.core.errors import options_in
from geopipe.options.shared import AppOptions

VERBS = sorted(set(commands.commands) - {"rules", "app"})


def verb(command):
    return getattr(geopipe, {"export": "reexport"}.get(command, command))


@pytest.mark.parametrize("command", VERBS)
def test_a_verb_names_its_commands_options_and_explains_each(command):
    parameters = inspect.signature(verb(command)).parameters
    typed = {each.name for each in commands.commands[command].params} - {"as_json"}
    assert set(parameters) - {"progress"} == typed
    assert all(f"    {name}: " in verb(command).__doc__ for name in parameters)


def test_every_option_that_the_source_mentions_in_a_message_exists():
    known = {name for command in VERBS for name in inspect.signature(verb(command)).parameters}
    known |= AppOptions.declared.keys()
    sources = [
        path.read_text(encoding="utf-8")
        for part in ("geopipe", "models", "sim")
        for path in (ROOT / part).rglob("*.py")
        if "cli" not in path.parts
    ]
    code = re.sub(r'(?s)""".*?"""|(?-s:  # .*)', "", "\n".join(sources))
    assert not re.findall(r'[ "]--[a-z]+', code)
    assert len(mentioned := set(options_in(code))) > 25 and mentioned <= known


@needs(find_spec("mypy"), "mypy")
def test_a_type_checker_sees_the_options(tmp_path):
    (tmp_path / "use.py").write_text(
        "import geopipe\n"
        'geopipe.map(["a.tif"], output="out", measure="clover", gsd_mm=0.5, boundary="b.gpkg")\n'
        'geopipe.map("a.tif", "out", mesure="clover")\n'
        'geopipe.prescribe("out", base_rate="high")\n'
        'geopipe.plots("p.gpkg", corners="c.gpkg", rows=2)\n'
    )
    command = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"use.py:(\d): error", found) == ["3", "4", "5"], found


def test_each_front_end_spells_an_option_its_own_way(tmp_path, out):
    photo = write_photo(tmp_path / "a.jpg", half_green())
    with pytest.raises(geopipe.GeopipeError, match="`gsd_mm`") as caught:
        geopipe.map(photo, out, measure="stand")
    assert caught.value.option == "gsd_mm"
    typed = run("map", photo, "-o", out, "--measure", "stand").stderr
    assert "give --gsd-mm, or --height-m" in typed and "`" not in typed
    assert "no such option" in refusal(geopipe.map, photo, out, mesure="stand")


def test_frames_give_what_their_files_give(tmp_path, out):
    ortho = write_ortho(tmp_path / "a.tif", half_green())
    files = {
        "boundary": write_areas(
            tmp_path / "b.gpkg", [box(0, 0, 18, 9)], 4326, name=["Hill"], max_rate=[30]
        ),
        "plots": write_areas(
            tmp_path / "p.gpkg", [box(1, 1, 4, 4), box(12, 1, 15, 4)], plot=[7, 8]
        ),
    }
    frames = {name: gpd.read_file(path).rename_geometry("shape") for name, path in files.items()}
    frames["plots"] = frames["plots"].set_index("plot")
    pond = write_areas(tmp_path / "pond.gpkg", [box(2, 2, 5, 5)])
    results = []
    for folder, given, exclude in (
        (out, frames, gpd.read_file(pond)),
        (tmp_path / "files", files, pond),
    ):
        cells = geopipe.map(ortho, folder, measure="vegetation", **given)
        zones = geopipe.prescribe(
            folder, rule="more-where-high", column="exg", base_rate=27, width=3, exclude=exclude
        )
        results.append((cells, geopipe.read_survey(folder).plots, zones))
    for from_frame, from_file in zip(*results, strict=True):
        pd.testing.assert_frame_equal(from_frame, from_file)
    assert rate_at(geopipe.reexport(out), 3, 3) == 0
    assert len(geopipe.plan(frames["boundary"], tmp_path / "plan", photos=4)) == 4
    assert (
        len(geopipe.plots(tmp_path / "grid.gpkg", corners=frames["boundary"], rows=2, columns=3))
        == 6
    )
    assert "no geometry" in refusal(
        geopipe.map, ortho, out, measure="vegetation", boundary=pd.DataFrame({"a": [1]})
    )


def test_tables_of_positions_and_samples_may_be_frames(tmp_path, out):
    for name in "ab":
        write_photo(tmp_path / "run" / f"{name}.jpg", part_green(0.5))
    points = gpd.GeoDataFrame(
        {"image": ["a.jpg", "b.jpg"]},
        geometry=[box(0, 0, 2, 2).centroid, box(20, 0, 22, 2).centroid],
        crs=UTM,
    )
    geopipe.map(tmp_path / "run", out, measure="vegetation", gsd_mm=5, positions=points)
    assert geopipe.read_survey(out).photos["longitude"][1] == pytest.approx(
        to_degrees(21, 1)[0], abs=1e-8
    )

    survey = make_survey(tmp_path / "survey", [box(0, 0, 100, 20)], lambda x, y: x / 400, sd=0.1)
    east_m = pd.Series([2.5, 22.5, 42.5, 62.5, 82.5])
    longitude, latitude = to_degrees(east_m, 0 * east_m + 3)
    samples = pd.DataFrame({"lat": latitude, "lon": longitude, "clover %": east_m / 4 + 10})
    assert rate_at(geopipe.calibrate(survey, samples), 42, 3, "clover_fraction") == pytest.approx(
        0.206, abs=0.002
    )
    evidence = geopipe.read_survey(survey).evidence
    assert evidence.read(*evidence.samples).values["clover_fraction"].tolist() == pytest.approx(
        samples["clover %"] / 100
    )


def test_a_survey_knows_its_day_and_its_cells_keys_and_its_summary_is_a_mapping(tmp_path, out):
    ortho = write_ortho(tmp_path / "a.tif", half_green())
    geopipe.map(ortho, out, measure="vegetation", date="2027-05-04")
    geopipe.prescribe(out, **SUMMER | {"rule": "more-where-low", "column": "exg"})
    survey = geopipe.read_survey(out)
    assert survey.day == date(2027, 5, 4)
    assert isinstance(survey.summary, Mapping) and survey.summary == summary_of(out)
    assert (
        json.loads(json.dumps(dict(survey.summary)))["totals"]["area_ha"]
        == survey.summary.totals.area_ha
    )
    east = geopipe.map(
        ortho,
        tmp_path / "east",
        measure="vegetation",
        boundary=gpd.GeoDataFrame(geometry=[box(8, 0, 20, 10)], crs=UTM),
    )
    both = east.merge(survey.cells, on=["cell_x", "cell_y"])
    assert (
        len(both) == len(east)
        and gpd.GeoSeries(both["geometry_y"])
        .buffer(0.1)
        .covers(gpd.GeoSeries(both["geometry_x"]))
        .all()
    )
