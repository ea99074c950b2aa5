"""The filters that sort do so in pieces, and give what Jinja's own give."""

from itertools import product
from random import Random

import pytest
from jinja2 import Environment
from jinja2.filters import do_dictsort, do_sort, sync_do_groupby

from hookline.language.templates import sorting
from hookline.model.slicing import this_thread

RANDOM, ENVIRONMENT = Random(1), Environment()
PEOPLE = [{"id": n, "team": RANDOM.choice("aAbBc"), "age": RANDOM.randrange(9)} for n in range(3_500)]


@pytest.mark.parametrize(("reverse", "case_sensitive"), list(product([False, True], repeat=2)))
def test_the_order_is_that_of_jinja_even_among_equals(reverse, case_sensitive):
    for arguments in [(ENVIRONMENT, PEOPLE, reverse, case_sensitive, by) for by in ("team", "age,team")]:
        assert sorting.sort(*arguments) == do_sort(*arguments)
    teams = {f"{person['team']}{person['id']}": person["team"] for person in PEOPLE}
    for arguments in [(teams, case_sensitive, by, reverse) for by in ("key", "value")]:
        assert sorting.dictsort(*arguments) == do_dictsort(*arguments)
    arguments = ENVIRONMENT, [*PEOPLE, {}], "team", "B", case_sensitive
    assert sorting.group_by(*arguments) == sync_do_groupby(*arguments)


def test_few_comparisons_are_made_without_giving_way(monkeypatch):
    stretches = [0]

    class Counted(int):
        def __lt__(self, other):
            stretches[-1] += 1
            return super().__lt__(other)

    monkeypatch.setattr(this_thread, "give_way", lambda: stretches.append(0))
    sorting.sort(ENVIRONMENT, [Counted(RANDOM.getrandbits(30)) for _ in range(10 * sorting.RUN_ITEMS)])
    assert 0 < max(stretches) < 10 * sorting.RUN_ITEMS
