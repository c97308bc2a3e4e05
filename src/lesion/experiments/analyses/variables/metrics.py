"""The metrics of `do: variables`, which the verdicts on variables read too."""

from lesion.study.metrics import Metric

_UP_TO_ONE = (None, 1)
GAIN = Metric("gain", "error removed by the site", bounds=_UP_TO_ONE)
OWN_GAIN = Metric("own_gain", "error removed beyond shuffled", bounds=_UP_TO_ONE)
FINE_GAIN = Metric("fine_gain", "error removed, however small it was", bounds=_UP_TO_ONE)
LOCAL_GAIN = Metric("local_gain", "error removed where the site moves the probe", bounds=_UP_TO_ONE)
R2 = Metric("r2", "site and observation", bounds=_UP_TO_ONE)
R2_SEEN = Metric("r2_observation", "observation alone", bounds=_UP_TO_ONE)
R2_SITE = Metric("r2_site", "site alone", bounds=_UP_TO_ONE)
SHUFFLED = Metric("shuffled", "shuffled", bounds=_UP_TO_ONE)
UNTRAINED = Metric("untrained", "untrained", bounds=_UP_TO_ONE)
PLANTED = Metric("planted", "gain of a planted copy", bounds=_UP_TO_ONE)
LEFT = Metric("left", "left after its edit")
KEPT = Metric("others_kept", "kept of the others")
PROBE_SIZE = Metric("probe_size", "norm of the edit along probe, to that along means")
OVER_TIME = {
    metric: Metric(f"{metric.name}_then", metric.label, bounds=_UP_TO_ONE)
    for metric in (GAIN, OWN_GAIN, R2, R2_SEEN)
}
"""For some metrics, the one that measures the same within each of the MOMENTS."""
MOMENTS = ("25%", "50%", "75%", "100%", "decision")
"""The quarters of an episode, each by its end, and its decisions."""
ALL_METRICS = (
    *(GAIN, OWN_GAIN, R2, R2_SEEN, R2_SITE, SHUFFLED, UNTRAINED, PLANTED, LEFT, KEPT),
    *(FINE_GAIN, LOCAL_GAIN, PROBE_SIZE, *OVER_TIME.values()),
)
