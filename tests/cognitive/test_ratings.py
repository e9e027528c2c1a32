import json

import pytest

from instruments.cli import main
from instruments.cognitive.ratings import fit_ratings

HEADER = "study,structure,rule,priors,actual,outcome,cause,mean\n"


@pytest.fixture
def table(tmp_path):
    """Made-up ratings that follow the closed form of necessity and sufficiency."""
    rows = [
        f'[red]x,{name},A {joint} B,"A={a},B={b}","A=1,B=1",1,A,{mean}\n'
        for a in (0.1, 0.5, 0.8)
        for b in (0.3, 0.9)
        for name, joint, mean in (("and", "&", 1 - a + a * b), ("or", "|", a))
    ]
    path = tmp_path / "ratings.csv"
    path.write_text(HEADER + "".join(rows))
    return path


def test_the_model_that_made_the_ratings_fits_them_exactly(table, capsys):
    assert main(["ratings", str(table), "--json"]) == 0

    fits = json.loads(capsys.readouterr().out)["fits"]
    assert [(f["structure"], f["conditions"]) for f in fits] == [("and", 6), ("or", 6), (None, 12)]
    for fit in fits:
        assert fit["correlations"]["ns"] == pytest.approx(1)
        assert 0 < fit["correlations"]["network"] < 0.999


def test_a_study_name_is_printed_as_text(table, capsys):
    assert main(["ratings", str(table)]) == 0
    assert "[red]x" in capsys.readouterr().out


def test_one_condition_has_scores_and_no_correlation(tmp_path):
    path = tmp_path / "one.csv"
    path.write_text("Rule;Priors;Actual;Cause;Mean\nA | B;A=0.1,B=0.9;A=1,B=1;A & B;0,5\n")

    found = fit_ratings(path)

    assert found.conditions[0].predictions["ces"] == pytest.approx(0.1359, abs=1e-4)
    assert found.fits[0].study == "one"
    assert set(found.fits[0].correlations.values()) == {None}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('s,,A & B,"A=.1,B=.9","A=1,B=1",0,A,.5', "the outcome differs"),
        ('s,,A & B,"A=.1,B=.9","A=1,B=1",1,C,.5', "the cause must name some of A, B"),
        ('s,,A &,"A=.1,B=.9","A=1,B=1",1,A,.5', "expected a variable"),
        ('s,,A & B,,"A=1,B=1",1,A,.5', "priors: no value for A, B"),
        ('s,,A & B,"A=.1,B=.9","A=1,B=1",1,A,high', "not a plain number"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message, capsys):
    path = tmp_path / "bad.csv"
    path.write_text(HEADER + row)

    assert main(["ratings", str(path)]) == 2

    error = capsys.readouterr().err
    assert "line 2" in error and message in error
