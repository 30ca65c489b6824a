import pandas as pd
import pytest

from builders import refusal
from geopipe.core.tables import match_file_names, read_table, write_csv

ALIASES = {"image": ("photo",), "mass": ("kg_ha",), "day": ()}


def table(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_text(text, encoding="utf-8", newline="")
    return read_table(path, ALIASES)


@pytest.mark.parametrize(
    "text",
    [
        "image,mass\na.jpg,1250.5\nb.jpg,980\n",
        "\ufeffImage;MASS\r\na.jpg;1250,5\r\nb.jpg;980\r\n",
        'Samples, June\n\nPhoto , kg/ha\na.jpg,"1,250.5"\n,\n b.jpg , 980 \n',
        "mass\tnote\timage\n1.250,5\tx\ta.jpg\n980\t\tb.jpg\n",
        "sep=;\nimage;mass\na.jpg;1 250,5\nb.jpg;980;;\n",
    ],
)
def test_the_same_table_saved_in_different_ways(tmp_path, text):
    read = table(tmp_path, text)
    assert list(read.cells["image"]) == ["a.jpg", "b.jpg"]
    assert list(read.numbers("mass", grouped=True)) == [1250.5, 980]


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["June cuts"]}).to_excel(book, sheet_name="Cover")
        pd.DataFrame({"Photo": ["a.jpg"], "Mass": [1250.125]}).to_excel(
            book, sheet_name="Data", startrow=2, index=False
        )
    assert list(read_table(tmp_path / "t.xlsx", ALIASES).numbers("mass", grouped=True)) == [
        1250.125
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('image,mass\na,"1,250"\nb,980\n', "line 2: mass is '1,250', which can be read two ways"),
        ("image;mass\na;1.250\nb;980\n", "two ways"),
        ("image,mass\na,12\nb,lots\n", "line 3: mass is 'lots'"),
        ("image,mass\na,12,5\n", "more cells than the header"),
        ("image,mass,Mass\na,1,2\n", "two columns"),
        ("x,y\n1,2\n", "no header row"),
    ],
)
def test_an_unclear_table_names_the_cause(tmp_path, text, cause):
    assert cause in refusal(lambda: table(tmp_path, text).numbers("mass", grouped=True))


@pytest.mark.parametrize(
    "day", ["2027-06-15", "15/06/2027", "6/15/2027", "15.06.2027", "15 June 2027", "2027:06:15"]
)
def test_date_spellings(tmp_path, day):
    assert table(tmp_path, f"image,day\na,{day}\n").times("day").iloc[0] == pd.Timestamp(
        "2027-06-15"
    )


def test_a_date_that_reads_two_ways_is_refused(tmp_path):
    assert "YYYY-MM-DD" in refusal(table(tmp_path, "image,day\na,05/06/2027\n").times, "day")


def test_file_names_match_whatever_their_case_folder_or_extension(tmp_path):
    read = table(tmp_path, "image\nA.JPG\nD:\\run\\b.jpg\nc\nmissing.jpg\n")
    assert list(match_file_names(read, "image", ["a.jpg", "b.jpg", "C.jpg"]).fillna("")) == [
        "a.jpg",
        "b.jpg",
        "C.jpg",
        "",
    ]
    assert "several photos" in refusal(match_file_names, read, "image", ["1/a.jpg", "2/a.jpg"])


def test_text_never_becomes_a_formula(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", "plain"], "value": [-1.5, 2]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "'=name,value",
        "'=1+1,-1.5",
        "plain,2",
    ]


def test_a_year_first_date_keeps_its_month_among_day_first_ones(tmp_path):
    (path := tmp_path / "a.csv").write_text("date,n\n25/03/2027,1\n2027-06-05,2\n04/06/2027,3\n")
    days = read_table(path, {"date": (), "n": ()}).days("date")
    assert days.dt.strftime("%m-%d").tolist() == ["03-25", "06-05", "06-04"]
