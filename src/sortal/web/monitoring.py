"""The server's figures, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sortal.core.model.drift import Drift


class Monitor(Collector):
    def __init__(self, drift: Drift) -> None:
        self._drift = drift
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self.answers = Counter("sortal_answers", "By outcome", ["outcome"], registry=self.registry)
        self.seconds = Histogram("sortal_request_seconds", "Of /predict", registry=self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        report = self._drift.report()
        for name in ("unfamiliar_share", "mean_confidence"):
            gauge = GaugeMetricFamily(f"sortal_{name}", "Lately, and in training", labels=["when"])
            for when, value in report[name].items():
                gauge.add_metric([when], value)
            yield gauge
        mix = GaugeMetricFamily(
            "sortal_class_share", "Lately, and in training", labels=["class", "when"]
        )
        for name, shares in report["class_mix"].items():
            for when, value in shares.items():
                mix.add_metric([name, when], value)
        yield mix
        yield GaugeMetricFamily("sortal_retrain", report["advice"], float(report["retrain"]))
