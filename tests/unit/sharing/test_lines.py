from hookline.sharing.lines import Lines


def lines_of(**weights):
    lines = Lines(lambda sixteenths: sixteenths / 16)
    for tenant, own in weights.items():
        for weight in own:
            lines.add(tenant, weight)
    return lines


def test_tenants_have_equal_shares_by_weight():
    assert lines_of(a=[4] * 9, b=[1] * 99).take() == {"a": [4, 4], "b": [1] * 8}


def test_what_one_tenant_leaves_goes_to_the_others():
    assert lines_of(a=[1] * 99, b=[2]).take() == {"a": [1] * 14, "b": [2]}


def test_the_next_group_starts_with_those_that_had_no_room():
    lines = lines_of(a=[20, 20], b=[1])
    assert [lines.take(), lines.take(), lines.take()] == [{"a": [20]}, {"b": [1], "a": [20]}, {}]


def test_a_held_line_keeps_its_order_until_it_is_released():
    lines = lines_of(a=[2], b=[1])
    lines.hold("a")
    lines.add("a", 3)
    lines.put_back("a", [0, 1])
    assert (lines.take(), bool(lines)) == ({"b": [1]}, False)
    lines.release("a")
    assert lines.take() == {"a": [0, 1, 2, 3]}


def test_draining_empties_held_lines_too():
    lines = lines_of(a=[2], b=[1])
    lines.hold("a")
    assert sorted(lines.drain()) == [1, 2]
    lines.release("a")
    assert not lines
