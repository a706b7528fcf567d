import argparse
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from encoder_support import build_tiny_bert, write_files
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from support import BANKING, FILMS, ROOT, make_normal_vectors

from benchmarks import results
from benchmarks.study import run
from benchmarks.study.label_aware import compute_label_aware_distance
from benchmarks.study.own_datasets import FileSource, read_sources
from benchmarks.study.profiles import PROFILES
from benchmarks.study.sources import SOURCES, Row
from benchmarks.study.splits import prepare_splits

_TWO_DATASETS = '[first]\ntrain = "a.csv"\n[second]\ntrain = "b.csv"\nlabels = { F = "film", B = "bank" }\n'


@pytest.fixture
def write_description(tmp_path):
    for name, start, labels in (("a", 0, ("film", "bank")), ("b", 1, ("F", "B"))):
        rows = [(text, labels[text in BANKING]) for text in FILMS[start:80:2] + BANKING[start::2]]
        pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / f"{name}.csv", index=False)

    def write_description(text):
        (tmp_path / "study.toml").write_text(text)
        return tmp_path / "study.toml"

    return write_description


def test_renamed_labels_get_the_same_indices(write_description):
    for source in read_sources(write_description(_TWO_DATASETS)).values():
        assert [row.label for row in source.train] == [int(row.text in FILMS) for row in source.train]


def test_splits_keep_the_class_proportions_of_own_datasets():
    rows = [Row(f"text {index}", label=int(index % 10 == 0)) for index in range(9000)]
    sources = {"a": FileSource("mine", rows[:4000], rows[4000:6000]), "b": FileSource("mine", rows[6000:], [])}
    for split in prepare_splits("mine", replace(PROFILES["cpu"], sources=sources), None).values():
        for subset in (split.train, split.test):
            assert np.mean([row.label for row in subset]) == pytest.approx(0.1, abs=0.04)


def test_own_dataset_joins_a_task_of_the_study(write_description):
    text = '[sst2]\n[mine]\ntask = "sentiment"\ntrain = "a.csv"\nlabels = { bank = 0, film = 1 }'
    sources = read_sources(write_description(text))
    assert (sources["sst2"], sources["mine"].task) == (SOURCES["sst2"], "sentiment")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "It has no dataset"),
        ('[first]\ntrain = "a.csv"', "has one dataset"),
        (
            '[first]\ntrain = "a.csv"\n[second]\ntrain = "b.csv"',
            r"Only \[first\] has the labels \['bank', 'film'\], and",
        ),
        ('[sst2]\n[mine]\ntask = "sentiment"\ntrain = "a.csv"', r"\[sst2\] has \['0', '1'\]"),
        ("[sst3]", "name one of: imdb"),
        ('[first]\ntrian = "a.csv"', "unknown key 'trian'"),
        ('["../first"]\ntrain = "a.csv"', "cannot name a file"),
        (_TWO_DATASETS.replace("a.csv", "absent.csv"), "no such file"),
    ],
)
def test_invalid_description_is_rejected(write_description, text, message):
    with pytest.raises((ValueError, OSError), match=message):
        read_sources(write_description(text))


def test_guide_describes_valid_datasets(tmp_path):
    (text,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/guides/study.md").read_text(), re.DOTALL)
    for name in set(re.findall(r'"(\w+\.csv)"', text)):
        labels = ["negative", "positive"] if "product" in name else ["billing", "delivery"]
        rows = {"text": FILMS, "body": FILMS, "label": labels * 60, "queue": labels * 60}
        columns = ["body", "queue"] if "email" in name else ["text", "label"]
        pd.DataFrame(rows)[columns].to_csv(tmp_path / name, index=False)
    (tmp_path / "study.toml").write_text(text)
    assert {source.task for source in read_sources(tmp_path / "study.toml").values()} == {"tickets", "sentiment"}


def test_custom_study_does_not_overwrite_the_stored_results(capsys):
    with pytest.raises(SystemExit):
        run.main(argparse.ArgumentParser(), ["--model", "distilbert/distilbert-base-uncased"])
    assert "Pass --out" in capsys.readouterr().err


@pytest.mark.model
def test_study_runs_on_own_datasets_and_resumes(write_description, tmp_path, capsys):
    write_files(build_tiny_bert(), tmp_path / "model")
    argv = [
        "--profile",
        "smoke",
        "--model",
        str(tmp_path / "model"),
        "--encoder",
        "fast",
        "--out",
        str(tmp_path / "out"),
    ]
    argv += ["--datasets", str(write_description(_TWO_DATASETS))]
    assert run.main(argparse.ArgumentParser(), argv) == 0
    cells = results.read_json(tmp_path / "out/summary.json")["cells"]
    assert [cell["tested"] for cell in cells] == ["first", "second"] * 2
    assert results.read_json(tmp_path / "out/fast/classification.json")["first second"]["whole"]["label-aware"] > 0
    assert "Measuring" in capsys.readouterr().out
    assert run.main(argparse.ArgumentParser(), argv) == 0
    assert "Measuring" not in capsys.readouterr().out
    with pytest.raises(SystemExit):
        run.main(argparse.ArgumentParser(), [*argv, "--seed", "3", "--analyse-only"])
    assert "--seed 0" in capsys.readouterr().err


def test_label_aware_distance_matches_the_hungarian_method():
    def solve_assignment(costs):
        return costs[linear_sum_assignment(costs)].mean()

    x, other_x, y = make_normal_vectors(20), make_normal_vectors(20, seed=1), np.arange(20) % 2
    label_costs = np.array([[solve_assignment(cdist(x[a::2], other_x[b::2]) ** 2) for b in (0, 1)] for a in (0, 1)])
    expected = solve_assignment(cdist(x, other_x) ** 2 + label_costs[np.ix_(y, y)]) ** 0.5
    assert compute_label_aware_distance(x, y, other_x, y) == pytest.approx(expected)
