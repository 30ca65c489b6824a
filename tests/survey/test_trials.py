import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import geopipe
from builders import BROWN, GREEN, box, refusal, run, write_areas, write_ortho

COVERS = np.array([0.1, 0.2, 0.3, 0.25, 0.35, 0.45])
TABLE = "plot,treatment,block\n" + "".join(
    f"{plot + 1},{('N80', 'N120')[plot // 3]},{plot % 3}\n" for plot in range(6)
)


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    """The later first. Its covers are twice the earlier's."""
    folder = tmp_path_factory.mktemp("trial")
    shapes = [box(3 * plot, 0, 3 * plot + 2, 5) for plot in range(6)]
    plots = write_areas(folder / "p.gpkg", shapes, plot=range(1, 7), variety=["=A1", "Cara"] * 3)
    for name, factor, day in (("june", 2, "2027-06-01"), ("may", 1, "2027-05-01")):
        rgb = np.full((100, 360, 3), BROWN, np.uint8)
        for plot, cover in enumerate(factor * COVERS):
            rgb[: round(100 * cover), 60 * plot : 60 * plot + 40] = GREEN
        ortho = write_ortho(folder / f"{name}.tif", rgb)
        geopipe.map(ortho, folder / name, measure="vegetation", plots=plots, date=day)
    return [folder / "june", folder / "may"]


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_text(text, encoding)
    return tmp_path / "t.csv"


def covers(means):
    return means[means["quantity"] == "canopy_cover"]


def words_of(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_treatments_across_dates(tmp_path, out, surveys):
    assert run("trial", *surveys, "-o", out, "--treatments", table(tmp_path, TABLE)).returncode == 0
    means, plots = (pd.read_csv(out / f"{name}.csv") for name in ("treatment_means", "trial_plots"))
    found = covers(means)
    assert found[["date", "treatment", "plots"]].to_numpy().tolist() == [
        [day, name, 3] for day in ("2027-05-01", "2027-06-01") for name in ("N80", "N120")
    ]
    assert found["mean"].tolist() == pytest.approx([0.2, 0.35, 0.4, 0.7], abs=1e-4)
    assert found["se"].tolist() == pytest.approx(np.array([1, 1, 2, 2]) * 0.1 / 3**0.5, abs=1e-4)
    assert list(plots.columns[:6]) == ["date", "survey", "plot", "variety", "treatment", "block"]
    assert plots["canopy_cover"].tolist() == pytest.approx([*COVERS, *2 * COVERS], abs=1e-4)
    assert plots["variety"][0] == "'=A1"
    words = words_of(out / "trial.pdf")
    assert "N120 35 ± 5.8 70 ± 11.5" in words and "N120 (70% of ground) is highest" in words
    assert "no more than chance" in words


def test_a_table_as_typed_and_factors_from_both(tmp_path, out, surveys, caplog):
    typed = "Trial 2027\n\nPlot No;N rate\nplot 5;0,5\n001;0,5\n\n2;0,5\n3.0; 0,5\n9;1\n"
    source = table(tmp_path, typed, "utf-16")
    found = covers(geopipe.trial(surveys[1], out, treatments=source, by="Variety,n_rate"))
    assert found[["variety", "N rate", "plots"]].to_numpy().tolist() == [
        ["=A1", "0,5", 3],
        ["Cara", "0,5", 1],
    ]
    assert found["mean"].tolist() == pytest.approx([0.25, 0.2], abs=1e-4)
    assert found["se"].isna().tolist() == [False, True]
    assert "in no mean: 4, 6" in caplog.text and "plots of t.csv: 9" in caplog.text


def test_without_treatments_it_is_one_long_table(out, surveys):
    geopipe.trial(surveys, out, by="variety")
    assert len(geopipe.trial([*surveys, surveys[0]], out)) == 12
    assert not (out / "treatment_means.csv").exists()


@pytest.mark.parametrize(
    ("text", "by", "cause"),
    [
        (TABLE + "06,N80,1\n", None, "line 8: plot is '06', which an earlier line has too"),
        (TABLE.replace("1,N80,0", "1,n80,0"), None, "differ only in capitals"),
        (TABLE.replace("treatment", "rate"), None, "which is the treatment: rate, block"),
        (TABLE, "rate", "They have variety, treatment, block"),
        ("plot,treatment\n101,a\n", None, "names the plots 101, but the surveys have 1, 2"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, out, surveys, text, by, cause):
    assert cause in refusal(geopipe.trial, surveys, out, treatments=table(tmp_path, text), by=by)


def test_a_trials_report_is_of_its_plots(surveys):
    words = words_of(geopipe.report(surveys[0]))
    assert "55% of ground on average; most plots are" in words and "6 of 6 plots" in words
    assert "By plot" in words and "By field" not in words


def test_plots_are_named_by_their_own_numbers_however_spelled(tmp_path, out, surveys):
    shapes = [box(3 * plot, 0, 3 * plot + 2, 5) for plot in (3, 0)]
    plots = write_areas(tmp_path / "p.gpkg", shapes, Parcelle=["004", "001"])
    geopipe.map(
        surveys[1].with_suffix(".tif"), tmp_path / "again", measure="vegetation", plots=plots
    )
    given = pd.DataFrame(
        {"plot": [1, 4, 2], "treatment": ["60", "-5", "60,0"], "date": 1, "plot_date": 2}
    )
    found = covers(geopipe.trial([surveys[1], tmp_path / "again"], out, treatments=given))
    assert found["treatment"].tolist() == ["-5", "60"] * 2
    assert found["mean"].tolist() == pytest.approx([0.25, 0.15, 0.25, 0.1], abs=1e-4)
