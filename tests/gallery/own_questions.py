"""Questions as a user writes them, and with a user's slips."""

from lesion import Finding, Plot, Question, Result


class Forgets(Question):
    """The hallway shows its cue at step 0, so a reset hurts at step 1 but not at step 0."""

    at: int

    title = "Does a reset at {at} hurt?"
    phrases = ("is hurt by a reset at {at}", "survives a reset at {at}")

    def conditions(self, study):
        return {"resets": {"do": "reset", "at": [0, 1]}}

    def judge(self, agent):
        return agent.harm("resets", at=self.at)

    def say(self, results):
        return f"after a reset, {Result(results, 'resets').spans('success')}."

    def draw_figure(self, results):
        plot = Plot(results, "resets")
        figure, (panel,) = plot.panels(1, 1, 2)
        plot.sweep(panel, "success")
        panel.set_title("A panel of my question")
        return figure


class Solves(Question):
    above: float

    def judge(self, agent):
        return agent.exceeds("control", "success", self.above)


class Terse(Solves):
    phrases = "is good"


class Forgetful(Solves):
    def conditions(self):
        return {}


class Slip(Question):
    needs: dict = {}
    code: str = "Finding('yes', 'it does.')"

    def conditions(self, study):
        return self.needs

    def judge(self, agent):
        return eval(self.code, {"agent": agent, "Finding": Finding})
