from hypothesis import given
from hypothesis import strategies as st

from junctura.plotting import style

NAMES = st.sampled_from(["A", "B", "2", "molecular-1", "tunnelling", "noise"]) | st.text(max_size=3)


@given(st.lists(NAMES, unique=True, max_size=30))
def test_classes_have_distinct_colours_whatever_their_order(names):
    colors = style.class_colors(names)
    assert len(set(colors.values())) == len(names)
    assert colors == style.class_colors(reversed(names))


def test_a_class_keeps_its_colour_among_other_classes():
    among = style.class_colors(["tunnelling", "molecular-1", "molecular-2"])
    assert among.items() >= style.class_colors(["molecular-2", "tunnelling"]).items()
    assert among["tunnelling"] == style.MUTED
