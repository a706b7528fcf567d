from ood_gate.analysis.ranking import rank_by_distance

DISTANCES = [9, 9, 5, 7, 1, 3, 3]
KEYS = ["", "", "a", "a", "b", None, None]
IS_BLANK = [key == "" for key in KEYS]


def test_ranking_puts_repeats_then_blanks_last():
    assert rank_by_distance(DISTANCES, KEYS, IS_BLANK) == [3, 5, 6, 4, 2, 0, 1]


def test_drop_repeats_keeps_one_row_per_key():
    assert rank_by_distance(DISTANCES, KEYS, IS_BLANK, drop_repeats=True) == [3, 5, 6, 4, 0]


def test_ranking_accepts_no_rows():
    assert rank_by_distance([], [], []) == []
