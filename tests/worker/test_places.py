from hypothesis import given
from hypothesis import strategies as st

from junctura.services.scheduling.workers import Waiting
from junctura_worker.places import SPARE_PLACES, in_turn, place_for

SLOTS = 2


def task(person, is_preview=False, is_long=False, wants_gpu=False, running=0):
    return Waiting(person, person, is_preview, is_long, wants_gpu, running)


def filled_by(tasks):
    taken = []
    for waiting in tasks:
        taken += filter(None, [place_for(waiting, taken, SLOTS)])
    return taken


def test_one_persons_flood_leaves_room_for_their_preview_and_for_another_person():
    taken = filled_by([task("a")] * 50)
    assert [place.on_trial for place in taken] == [False, False, True]
    assert place_for(task("a", is_preview=True), taken, SLOTS)
    assert not place_for(task("b"), taken, SLOTS).on_trial


@given(st.lists(st.builds(task, st.sampled_from("abcdefgh"), st.booleans(), st.booleans())))
def test_jobs_are_bounded_and_long_ones_never_take_the_last_place(tasks):
    taken = filled_by(tasks)
    assert len(taken) <= SLOTS + SPARE_PLACES
    assert place_for(task("newcomer"), [place for place in taken if not place.on_trial], SLOTS)


def test_previews_come_first_and_then_whoever_has_had_least():
    waiting = [
        task("busy", running=2),
        task("served"),
        task("new"),
        task("looking", True, running=5),
    ]
    ordered = in_turn(waiting, {"served": 100.0}, has_gpu=False)
    assert [one.person for one in ordered] == ["looking", "new", "served", "busy"]
