import json

import pytest

from instruments.cli import main

NOISY_OR = """X1,X2,Y,P
0,0,0,0.20
0,0,1,0.05
1,0,0,0.05
1,0,1,0.20
0,1,0,0.05
0,1,1,0.20
1,1,0,0.05
1,1,1,0.20
"""


@pytest.fixture
def answer(capsys):
    def run(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "joint.csv").write_text(text)
        return str(tmp_path / "joint.csv")

    return write


@pytest.mark.parametrize(
    ("story", "antecedent", "consequent", "expected"),
    [
        ("two_switches", "not (A and B)", "L == 0", 2 / 3),
        ("santa_fe", "Weather in ('rain', 'snow')", "Weather == 'rain'", 0.9),
        ("concert", "count(Devoted) + count(Casual) < 90000", "Crowded", 1),
    ],
)
def test_whatif_on_the_stories(answer, story, antecedent, consequent, expected):
    found = answer("whatif", story, "--if", antecedent, "--then", consequent)
    assert found["probability"] == pytest.approx(expected)
    assert found["background"] is False
    assert found["interventions"]


@pytest.mark.parametrize(
    "text",
    [
        NOISY_OR,
        NOISY_OR.lower().replace(",", "\t"),
        NOISY_OR.replace(",", ";").replace(".", ","),
        NOISY_OR.replace("0.20", "20%").replace("0.05", "5%").replace("\n1,", "\nTRUE,"),
    ],
    ids=["comma", "tab", "semicolon", "spreadsheet"],
)
def test_infer_on_a_table(answer, table, text):
    found = answer("infer", table(text), "--query", "X1 == 1", "--given", "Y == 1")
    assert found == {"probability": pytest.approx(0.40 / 0.65)}
    found = answer("infer", table(text), "--causes", "X1", "X2", "--given", "Y")
    assert (found["verdict"], found["after"]) == ("explaining_away", pytest.approx(0.5))


def test_a_table_of_words(answer, table):
    path = table("Sky now,P\nrain,0.25\nsun,0.75\n")
    found = answer("infer", path, "--query", "Sky_now == 'sun'")
    assert found == {"probability": pytest.approx(0.75)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X,P\n0,0.5\n1,0.6", "add up to 1.1"),
        ("X,P\n0,0.5\n,0.5", "line 3: '' in column 'X' is empty"),
        ("X,P\n0,0.5\n0.5,0.5", "line 3: '0.5' in column 'X' is not an integer"),
        ("X,P\n0,0.5\nyes,0.5", "line 3: 'yes' in column 'X' follows '0'"),
        ("X,P\nyes,0.5\nYes,0.5", "is also spelled 'yes'"),
        ("P\n1", "each variable needs a column"),
    ],
)
def test_a_bad_table_is_named(capsys, table, text, message):
    assert main(["infer", table(text), "--query", "X"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["whatif", "two_switches", "--if", "not A"], 0, "Facts set aside: A and L."),
        (["infer", "noisy_and", "--causes", "A", "B", "--given", "C"], 0, "Explaining close"),
        (["infer", "firing_squad", "--causes", "A", "B", "--given", "D"], 0, "dependent even"),
        (["whatif", "two_switches", "--if", "A and not A"], 2, "no values make"),
        (["whatif", "two_switches", "--if", "A", "--rate", "0.2"], 2, "--rate is for a run"),
        (["whatif", "noisy_or", "--if", "A"], 2, "give a consequent"),
        (["infer", "noisy_or"], 2, "either --query or --causes"),
        (["infer", "noisy_or", "--causes", "A", "B"], 2, "common effect"),
    ],
)
def test_what_is_printed(capsys, arguments, status, words):
    assert main(arguments) == status
    assert words in "".join(capsys.readouterr())
