"""Finds the last state of a gymnax-style episode, by a step without the automatic reset.

Its `step` replaces an episode's last state with a new one, but success is read from that state.
`step_env` does not reset, but it would bypass any wrapper, and what `step` adds to it differs
between versions. So `step` is called on copies of the environment and its wrappers, in which a
reset that follows a step returns that very step's result.

That also turns off resets within an episode, as between the trials of meta-RL. So the result is of
use only for the step that ends one.
"""

from typing import Any


class WithoutReset:
    """Offers the environment's `step`, for JAX to trace. The user's objects stay as they are."""

    def __init__(self, env: Any) -> None:
        self.resets = False
        """Whether the environment has reset all the same, in a way of its own."""
        self._results: dict[tuple[int, str], Any] = {}
        self._inside_step_env = False
        self._env = self._copy(env)

    def step(self, *arguments: Any) -> Any:
        try:
            return self._env.step(*arguments)
        finally:
            self._results.clear()

    def _copy(self, env: Any) -> Any:
        # copy.copy would recurse for ever in a wrapper that forwards unknown attributes.
        copy = object.__new__(type(env))
        for name, value in vars(env).items():
            vars(copy)[name] = self._copy(value) if _is_env(value) else value
        self._link(copy, "step", "reset")
        self._link(copy, "step_env", "reset_env")
        return copy

    def _link(self, env: Any, step_name: str, reset_name: str) -> None:
        """Makes the reset return the observation and the state that the step has just given."""
        if not hasattr(type(env), reset_name):
            return
        step, reset = getattr(env, step_name, None), getattr(env, reset_name)

        def noting_step(*arguments: Any, **options: Any) -> Any:
            self._inside_step_env = step_name == "step_env"
            result = step(*arguments, **options)  # type: ignore[misc]
            self._inside_step_env = False
            self._results[id(env), step_name] = result[:2]
            return result

        def idle_reset(*arguments: Any, **options: Any) -> Any:
            if (id(env), step_name) in self._results:
                return self._results.pop((id(env), step_name))
            self.resets |= not self._inside_step_env  # there, a reset is part of the task's rules
            return reset(*arguments, **options)

        vars(env).update({step_name: noting_step, reset_name: idle_reset})


def _is_env(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(value, "step") and hasattr(value, "reset")
