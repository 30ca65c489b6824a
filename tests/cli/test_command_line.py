import json
import os
import re
import socket
import subprocess
import sys

import pandas as pd
import pytest

import geopipe
from builders import ROOT, TESTS, half_green, refusal, run, summary_of, write_ortho, write_photo
from farms import FARM_EXAMPLE

# Any attempt to reach the network or import torch is logged and stopped, in every Python process that starts.
WATCH = """
import os, sys
def hook(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request") or (event, arguments[:1]) == ("import", ("torch",)):
        open(os.environ["NETWORK_LOG"], "a").write(event + "\\n")
        raise OSError("no network in this test")
sys.addaudithook(hook)
"""


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "geopipe", "map", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert "click" in imported and "--measure" in result.stdout
    assert not imported & {
        "numpy",
        "pandas",
        "rasterio",
        "shapely",
        "cv2",
        "openvino",
        "torch",
        "pydantic",
    }


@pytest.mark.parametrize(
    "arguments",
    [
        ["map", "nothing.tif", "-o", "x", "--measure", "clover"],
        ["map", "--cell", "wide"],
        ["prescribe", "."],
        ["nonsense"],
    ],
)
def test_a_mistake_is_one_line_and_status_2(tmp_path, arguments):
    result = run(*arguments, cwd=tmp_path)
    assert (
        result.returncode == 2 and result.stderr.count("\n") == 1 and not list(tmp_path.iterdir())
    )


def test_inspect_prints_json_with_nulls(tmp_path):
    write_ortho(tmp_path / "a.tif", half_green(), 0.005)
    write_photo(tmp_path / "b.jpg", half_green())
    ortho, photo = json.loads(run("inspect", tmp_path, "--json").stdout)
    assert (ortho["kind"], ortho["valid_area_m2"]) == ("orthomosaic", pytest.approx(2, rel=0.002))
    assert "stand" in ortho["measures"] and "vegetation" in ortho["measures"]
    assert [
        photo[name] for name in ("kind", "gsd_m", "valid_area_m2", "latitude", "longitude")
    ] == ["photo", None, None, None, None]


def test_a_rule_can_be_copied_but_not_over_a_file(tmp_path):
    assert run("rules", "clover-cut", "-o", tmp_path / "mine.toml").returncode == 0
    assert 'name = "clover-cut"' in (tmp_path / "mine.toml").read_text(encoding="utf-8")
    assert run("rules", "clover-grazed", "-o", tmp_path / "mine.toml").returncode == 2


def test_the_demo_needs_no_network_no_torch_and_no_settings(tmp_path, out):
    (tmp_path / "home").mkdir()
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    # OpenVINO holds its usage event back where CI is set, which would hide it from this test.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("CI", "TF_BUILD", "JENKINS_URL")
    }
    environment |= {
        "PYTHONPATH": str(tmp_path),
        "NETWORK_LOG": str(tmp_path / "log"),
        "HOME": str(tmp_path / "home"),
        "LOCALAPPDATA": str(tmp_path / "home"),
    }
    result = run("demo", "-o", out, env=environment)
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / "log").exists() and not list((tmp_path / "home").glob("[!.]*"))
    photo_error, map_error = map(
        float,
        re.search(r"([\d.]+) points on the photos, ([\d.]+) on the map", result.stdout).groups(),
    )
    assert photo_error < 12 and map_error < 9
    assert summary_of(out)["prescription"]["saving_n_kg"] > 10 and "Total N" in result.stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_cluster_that_loses_a_worker_gives_the_same_result(tmp_path, out, swards):
    from distributed import Client

    address = f"tcp://127.0.0.1:{free_port()}"
    path = write_ortho(
        tmp_path / "a.tif", swards[1].rgb.repeat(6, 0).repeat(6, 1), 0.001, tiled=True
    )
    options = {"measure": "clover", "cell": 0.5, "block_px": 256}
    dask = [sys.executable, "-m", "dask"]
    quiet = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    scheduler = subprocess.Popen(
        [
            *dask,
            "scheduler",
            "--host",
            address,
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ],
        **quiet,
    )
    worker = [
        *dask,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    workers = [subprocess.Popen(worker, **quiet) for _ in range(2)]
    try:
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        cells = geopipe.map(
            path,
            out,
            scheduler=address,
            progress=lambda step, done, total: done == 30 and workers[0].kill(),
            **options,
        )
        assert workers[0].poll() is not None and summary_of(out)["blocks"]["clover"]["count"] > 100
    finally:
        for process in (scheduler, *workers):
            process.kill()
            process.wait()
    pd.testing.assert_frame_equal(
        cells, geopipe.map(path, tmp_path / "alone", **options), atol=1e-6
    )


def test_an_orthomosaic_at_a_url(tmp_path, out):
    path = write_ortho(tmp_path / "a.tif", half_green(1000, 1000), tiled=True)
    with subprocess.Popen(
        [sys.executable, TESTS / "range_server.py", path],
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = f"http://127.0.0.1:{server.stdout.readline().strip()}/a.tif?signature=secret"
            for link in (url, f"{url}&busy"):
                cells = geopipe.map(link, out, measure="vegetation")
                assert cells["canopy_cover"].mean() == pytest.approx(0.5)
                assert cells["observed_m2"].sum() == pytest.approx(2500)
            expired = refusal(geopipe.map, f"{url}&expires", out, measure="vegetation")
            missing = refusal(geopipe.map, url.replace("a.tif", "b.tif"), out, measure="vegetation")
        finally:
            server.kill()
    assert "Renew the link" in expired
    assert "secret" not in expired + missing + (out / "summary.json").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "example",
    sorted(set((ROOT / "examples").glob("*.py")) - {FARM_EXAMPLE}),
    ids=lambda path: path.stem,
)
def test_each_example_runs(tmp_path, example):
    result = subprocess.run(
        [sys.executable, example], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert list(tmp_path.rglob("survey.gpkg"))
