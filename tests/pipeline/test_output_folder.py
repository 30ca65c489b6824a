import errno
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import geopipe
from builders import (
    BROWN,
    UTM,
    box,
    contents,
    half_green,
    refusal,
    run,
    summary_of,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe.core.folder import open_output
from geopipe.measures.vegetation import Vegetation


@pytest.fixture
def mapped(tmp_path, out):
    path = write_ortho(tmp_path / "a.tif", half_green(600, 1200), tiled=True)
    geopipe.map(path, out, measure="vegetation")
    return path


def test_bad_input_gets_one_line_and_leaves_earlier_results_whole(tmp_path, out, mapped):
    (tmp_path / "short.tif").write_bytes(mapped.read_bytes()[:300_000])
    (tmp_path / "text.tif").write_text("not a picture")
    write_photo(tmp_path / "plain.tif", half_green())
    far = write_areas(tmp_path / "far.gpkg", [box(9000, 0, 9100, 100)])
    no_crs = write_ortho(tmp_path / "no_crs.tif", half_green(), crs=None)
    empty = write_ortho(tmp_path / "empty.tif", 0 * half_green(), nodata=0)
    before = contents(out)
    for arguments, options, cause in [
        (tmp_path / "short.tif", {}, "cut short"),
        (tmp_path / "text.tif", {}, "not a readable image"),
        (tmp_path / "missing.tif", {}, "does not exist"),
        (tmp_path / "plain.tif", {"measure": "clover"}, "no georeferencing"),
        (tmp_path / "plain.tif", {"measure": "clover", "gsd_mm": 350}, "35 cm pixels"),
        (tmp_path / "plain.tif", {"measure": "clover", "gsd_mm": 0.00035}, "`gsd_mm`"),
        (no_crs, {}, "no CRS"),
        (empty, {}, "no valid"),
        (mapped, {"boundary": far}, "8.94 km away"),
        (mapped, {"boundary": mapped}, "not a vector file"),
        (mapped, {"measure": "clover"}, "or finer"),
        (mapped, {"measure": "nitrogen"}, "not a measure"),
        (mapped, {"cell": 0.01}, "limit"),
        (mapped, {"coverage": 5}, "`coverage`"),
        (mapped, {"model": tmp_path}, "not a model"),
    ]:
        assert cause in refusal(geopipe.map, arguments, out, **{"measure": "vegetation"} | options)
    assert contents(out) == before


def test_someone_elses_files_are_never_overwritten(tmp_path, out, mapped):
    assert "did not write" in refusal(geopipe.map, mapped, tmp_path, measure="vegetation")
    assert "Cannot write" in refusal(geopipe.map, mapped, mapped / "out", measure="vegetation")
    for name in ("report.pdf", "rasters/mine.tif"):
        (out / name).write_text("mine")
    geopipe.map(mapped, out, measure="vegetation", cell=10)
    assert "not written by geopipe" in refusal(geopipe.report, out)
    assert (out / "report.pdf").read_text() == (out / "rasters/mine.tif").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(out, mapped):
    with open_output(out):
        result = run("map", mapped, "-o", out, "--measure", "vegetation")
    assert result.returncode == 2 and "Another geopipe run" in result.stderr


def test_a_file_open_in_qgis_is_named_and_nothing_changes(out, mapped, monkeypatch):
    with closing(sqlite3.connect(out / "survey.gpkg")) as database:
        database.executescript("PRAGMA journal_mode = WAL; SELECT * FROM cells")
        assert "survey.gpkg is open" in refusal(geopipe.map, mapped, out, measure="vegetation")
    before, rename = contents(out), Path.replace

    def as_on_windows(source, target):
        if source == out / "survey.gpkg":
            raise PermissionError(errno.EACCES, "in use")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert "survey.gpkg is open" in refusal(geopipe.map, mapped, out, measure="vegetation", cell=10)
    assert contents(out) == before


@pytest.mark.parametrize("renames", range(1, 9))
def test_publishing_that_is_cut_off_is_finished_by_the_next_run(out, monkeypatch, renames):
    def publish(text):
        with open_output(out) as folder:
            for name in ("a", "b"):
                (folder.staging / name).write_text(text)
            folder.publish()

    publish("old")
    rename, count = Path.replace, iter(range(1, 99))

    def dying(source, target):
        rename(source, target)
        if next(count) == renames:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        publish("new")
    with open_output(out):
        assert [(out / name).read_text() for name in ("a", "b")] == ["new", "new"]


@pytest.mark.skipif(os.name == "nt", reason="limits on file size are POSIX")
@pytest.mark.parametrize("limit_bytes", [20_000, 200_000])
def test_a_full_disk_loses_nothing(tmp_path, out, mapped, limit_bytes):
    import resource

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))

    before = contents(out)
    result = run(
        "map", mapped, "-o", out, "--measure", "vegetation", "--cell", 1, preexec_fn=fill_disk
    )
    assert (
        result.returncode == 2
        and "Cannot write" in result.stderr
        and result.stderr.count("\n") == 1
    )
    assert contents(out) == before
    assert len(geopipe.map(mapped, out, measure="vegetation", cell=1)) == 1800


def test_a_new_cell_size_needs_no_inference_but_a_changed_file_does(out, mapped, monkeypatch):
    calls, observe = [], Vegetation.observe
    monkeypatch.setattr(
        Vegetation, "observe", lambda *arguments: calls.append(1) or observe(*arguments)
    )
    assert geopipe.map(mapped, out, measure="vegetation", cell=10)[
        "canopy_cover"
    ].mean() == pytest.approx(0.5)
    assert not calls
    written = mapped.stat()
    write_ortho(mapped, np.full((600, 1200, 3), BROWN, np.uint8), tiled=True)
    os.utime(mapped, ns=(written.st_atime_ns, written.st_mtime_ns))
    assert geopipe.map(mapped, out, measure="vegetation")["canopy_cover"].max() == 0
    assert len(calls) == summary_of(out)["blocks"]["vegetation"]["count"] > 1


SLOW_RUN = """
import sys, time, geopipe
from geopipe.measures.vegetation import Vegetation
observe = Vegetation.observe
Vegetation.observe = lambda *arguments: time.sleep(1.2) or observe(*arguments)
geopipe.map(sys.argv[1], sys.argv[2], measure="vegetation", block_px=256)
"""


def stored_blocks(out):
    for path in out.glob(".geopipe/observations.sqlite"):
        with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):
            return database.execute("SELECT count(DISTINCT part) FROM arrays").fetchone()[0]
    return 0


def test_a_killed_run_resumes_to_the_same_result(tmp_path, out, mapped, monkeypatch):
    other = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-c", SLOW_RUN, mapped, other]) as process:
        while not stored_blocks(other) and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    kept = stored_blocks(other)
    assert 0 < kept < 15 and not (other / "survey.gpkg").exists()
    calls, observe = [], Vegetation.observe
    monkeypatch.setattr(
        Vegetation, "observe", lambda *arguments: calls.append(1) or observe(*arguments)
    )
    geopipe.map(mapped, other, measure="vegetation", block_px=256)
    assert len(calls) == 15 - kept
    pd.testing.assert_frame_equal(
        geopipe.read_survey(other).cells, geopipe.read_survey(out).cells, atol=1e-5
    )


def test_one_failure_does_not_stop_a_batch(tmp_path, out):
    farm = tmp_path / "farm"
    (farm / "c").mkdir(parents=True)
    (farm / "a.tif").write_text("not a picture")
    write_ortho(farm / "b.tif", half_green())
    write_ortho(farm / "c" / "ortho.tif", half_green())
    write_areas(farm / "c" / "boundary.gpkg", [box(0, 0, 10, 10)])
    table = geopipe.batch(farm, out, measure="vegetation")
    assert table["status"].tolist() == ["failed", "done", "done"]
    assert table["canopy_cover"][1:].tolist() == pytest.approx([0.5, 1])
    assert summary_of(out / "c")["totals"]["area_ha"] == pytest.approx(0.01)


def test_a_command_replaces_only_what_it_wrote(tmp_path, out):
    geopipe.simulate("cart", out, count=3, size_px=64, size_m=(30, 20))
    geopipe.plan(out / "boundary.geojson", out, photos=3)
    others = contents(out)
    for _ in range(2):
        geopipe.map(out / "photos", out, measure="vegetation", gsd_mm=1)
    assert others.items() <= contents(out).items()
    survey = contents(out).items() - others.items()
    geopipe.simulate("sward", out, count=1, size_px=64)
    assert survey <= contents(out).items() and not (out / "photos").exists()


@pytest.mark.parametrize("listing", ["current", "of 0.2.0", "empty"])
def test_what_the_user_changed_is_moved_aside_with_a_note(tmp_path, out, caplog, listing):
    photo = write_photo(tmp_path / "a.jpg", half_green(), (2, 2))
    geopipe.map(photo, out, measure="vegetation", gsd_mm=1)
    geopipe.map(photo, out, measure="vegetation", gsd_mm=1)
    assert not (out / "superseded").exists()
    pd.read_csv(out / "photos.csv").assign(cut=1250).to_csv(out / "photos.csv")
    gpd.GeoDataFrame(geometry=[box(0, 0, 1, 1)], crs=UTM).to_file(out / "survey.gpkg", layer="mine")
    manifest = out / ".geopipe" / "files.json"
    if listing != "current":
        manifest.write_text(
            "" if listing == "empty" else json.dumps(list(json.loads(manifest.read_text())))
        )
    geopipe.map(photo, out, measure="vegetation", gsd_mm=1)
    (table,), (layers,) = (
        out.glob(f"superseded/*-{name}") for name in ("photos.csv", "survey.gpkg")
    )
    assert pd.read_csv(table)["cut"][0] == 1250 and len(gpd.read_file(layers, layer="mine")) == 1
    assert "photos.csv" in caplog.text and "superseded" in caplog.text


def test_every_command_finishes_a_cut_off_publishing_before_it_reads(out, mapped, monkeypatch):
    rename = Path.replace

    def dying(source, target):
        rename(source, target)
        if source == out / "summary.json":
            raise KeyboardInterrupt

    for cell, read in ((10, geopipe.read_survey), (20, geopipe.report)):
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", dying)
            geopipe.map(mapped, out, measure="vegetation", cell=cell)
        assert not (out / "summary.json").exists()
        read(out)
        assert summary_of(out)["settings"]["cell_m"] == cell


def test_windows_ways_of_holding_files(out, mapped, monkeypatch):
    before, rename = contents(out), Path.replace

    def held(source, target):
        if target == out / "survey.gpkg" and source.parent.name.startswith("staging"):
            raise PermissionError(errno.EACCES, "sharing violation")
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", held)
        patch.setattr(shutil, "rmtree", lambda *arguments, **options: None)
        for _ in range(2):
            assert "nothing was changed" in refusal(
                geopipe.map, mapped, out, measure="vegetation", cell=10
            )
            assert contents(out) == before


def test_a_name_may_change_its_case_where_case_does_not_count(out, monkeypatch):
    def publish(name):
        with open_output(out) as folder:
            (folder.staging / name).write_text(name)
            folder.publish()

    publish("hill")
    exists = Path.exists
    monkeypatch.setattr(
        Path, "exists", lambda path: exists(path) or exists(path.with_name(path.name.lower()))
    )
    publish("Hill")
    assert [path.name for path in contents(out)] == ["Hill"]
