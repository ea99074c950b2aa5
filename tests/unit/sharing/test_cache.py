import random

from hookline.sharing.cache import FairCache, cached_by_text


def test_a_tenant_that_floods_it_loses_only_its_own_entries():
    cache = FairCache(10_000)
    for number in range(10):
        cache.put("quiet", number, "kept", 100)
    for number in range(10, 1_000):
        cache.put("loud", number, "passing", 100)
    assert [cache.get(number) for number in range(11)] == ["kept"] * 10 + [None]
    assert (cache.get(999), cache.held_bytes) == ("passing", 10_000)


def test_it_counts_what_it_holds_and_stays_in_its_bound():
    chance, cache, keys = random.Random(1), FairCache(1_000), range(60)
    for _ in range(3_000):
        tenant, key, size = chance.randrange(6), chance.choice(keys), chance.choice([0, 1, 7, 90, 500, 5_000])
        if (step := chance.random()) < 0.8:
            cache.put(tenant, key, (tenant, min(size, 500)), size)
            assert cache.get(key)
        elif step < 0.95:
            cache.remove(key)
        else:
            cache.remove_all_of(tenant)
            assert tenant not in [held[0] for key in keys if (held := cache.get(key))]
        assert cache.held_bytes == sum(held[1] for key in keys if (held := cache.get(key))) <= 1_000


def test_a_text_is_parsed_once_while_it_is_kept():
    parsed = []
    parse = cached_by_text(4, len)(lambda text: parsed.append(text) or text.upper())
    assert [parse(text) for text in ("ab", "ab", "cd", "ef", "ab")] == ["AB", "AB", "CD", "EF", "AB"]
    assert parsed == ["ab", "cd", "ef", "ab"]
