import pytest

from benchmarks import results
from benchmarks.detection.holdouts import HOLDOUT_NAMES
from benchmarks.tables import speed
from benchmarks.tables.formatting import format_table
from benchmarks.tables.run import BLOCKS, PAGES, list_block_names, render_page


def store_holdout_results(directory, detector, auroc, names=HOLDOUT_NAMES):
    provenance = {"commit": "abc1234", "processor": "Z80", "precision": "int8", "versions": {"oodsim": "9.9"}}
    for name in names:
        result = {"classes": {"auroc": auroc}}
        results.store_entry(directory / "detection.json", f"{name} {detector}", result, provenance)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_matches_stored_results(page):
    text = page.read_text(encoding="utf-8")
    assert text == render_page(text, results.RESULTS_DIRECTORY), "run python -m benchmarks tables"


def test_each_block_is_on_one_page():
    names = [name for page in PAGES for name in list_block_names(page.read_text(encoding="utf-8"))]
    assert sorted(names) == sorted(BLOCKS)


def test_render_page_replaces_only_the_block(tmp_path):
    page = "Before.\n<!-- generated: updates -->\n| stale |\n<!-- end -->\nAfter.\n"
    body = "No result is stored for this table. `python -m benchmarks detection --sets updates` measures it."
    assert render_page(page, tmp_path) == f"Before.\n<!-- generated: updates -->\n\n{body}\n\n<!-- end -->\nAfter.\n"


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("<!-- generated: nonexistent -->\n<!-- end -->", "no block named 'nonexistent'"),
        ("<!-- generated: updates -->\nProse.\n<!-- generated: edits -->\n<!-- end -->", "has no `<!-- end -->`"),
    ],
)
def test_render_page_rejects_invalid_markers(tmp_path, page, message):
    with pytest.raises(ValueError, match=message):
        render_page(page, tmp_path)


def test_incomplete_group_is_listed_as_not_measured(tmp_path):
    store_holdout_results(tmp_path, "gate", 80.0, HOLDOUT_NAMES[:5])
    table, notes = BLOCKS["auroc"].render(tmp_path).split("\n\n")
    assert table.splitlines() == ["| problems | gate |", "| --- | --- |", "| 4 hold-outs of CLINC150 | 80.0 |"]
    assert "On Z80: oodsim 9.9 (commit abc1234, int8)." in notes
    assert "Not measured: 52 class hold-outs of 13 datasets; 16 class hold-outs of four datasets;" in notes


def test_headline_compares_with_best_peer(tmp_path):
    for detector, auroc in {"gate": 80.0, "gate+labels": 85.0, "cleanlab": 70.0, "pyod-fast": 90.0}.items():
        store_holdout_results(tmp_path, detector, auroc)
    _, line = BLOCKS["headline"].render(tmp_path).splitlines()
    assert line.endswith("80.0 from texts alone and 85.0 with labels; the best peer (PyOD fast) has 90.0.")


def test_format_table_drops_empty_columns():
    assert format_table(["a", "b"], [[1, "-"], ["-", "-"]]) == "| a |\n| --- |\n| 1 |\n| - |"


@pytest.mark.model
def test_speed_tables_cover_all_jobs():
    from benchmarks.speed.run import JOBS

    assert [*speed.GATE_JOBS, "metrics"] == list(JOBS)
