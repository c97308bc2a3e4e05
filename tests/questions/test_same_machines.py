from lesion.questions.same_machines import same_machines
from lesion.results.witnesses import Machine, MachineState, Move


def machine(actions, *moves):
    return Machine(
        size=len(actions),
        states=[MachineState(share=0.5, does="", usual_action=action) for action in actions],
        moves=[Move(start=a, end=b, count=count, cause="") for a, b, count in moves],
    )


def test_machines_differ_by_their_moves_and_actions_but_not_by_numbers_or_rare_slips():
    machines = [
        machine([0, 1], (0, 1, 100), (1, 2, 50)),  # it goes left unless it has seen the ball
        machine([1, 0], (0, 2, 100), (2, 1, 50)),  # the same, numbered the other way
        machine([0, 1], (0, 1, 100), (1, 2, 50), (2, 1, 1)),
        machine([1, 0], (0, 1, 100), (1, 2, 50)),  # it goes right unless it has seen the key
        machine([None, 0, 1], (0, 1, 100), (1, 2, 50), (1, 3, 50)),
    ]
    assert same_machines(dict(enumerate(machines))) == [[0, 1, 2], [3], [4]]
