import random

from stdnet_d2.names import folded, unique_names


def test_only_names_that_collide_grow():
    choices = [("a", "x_a"), ("A", "y_A"), ("b", "x_b"), ("a", "x_a"), ("c", "c"), ("c", "c")]
    assert unique_names(choices) == ["x_a", "y_A", "b", "x_a_2", "c", "c_2"]


def test_no_two_names_are_one_file():
    chance = random.Random(0)
    words = ["a", "A", ".a", "a_2", "x_a", "\xe9", "e\u0301", "", "b" * 300, "c" + "b" * 300]
    for _ in range(300):
        names = unique_names([(chance.choice(words), chance.choice(words)) for _ in range(6)])
        assert len(set(map(folded, names))) == 6
        assert all(0 < len(name.encode()) < 210 and name[0] != "." for name in names)
