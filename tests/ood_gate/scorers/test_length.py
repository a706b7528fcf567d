from support import BANKING, FILMS, MESSAGES


def test_plausible_length_adds_less_distance_than_another_topic(film_gate):
    reviews = ["Loved the whole movie", " ".join([MESSAGES[0], MESSAGES[1], MESSAGES[3]])]
    max_review_distance = max(verdict.distance for verdict in film_gate.check(reviews))
    assert max_review_distance < min(verdict.distance for verdict in film_gate.check(BANKING))


def test_length_term_is_capped(film_gate):
    long, longer = (film_gate.explain(" ".join(FILMS[:count])).parts["length"] for count in (30, 120))
    assert long > 0
    assert longer == long
