"""A monitor's days, one letter each: w warming up, . passes, D drift, ? anything else."""

from dataclasses import dataclass

from kmedrift.monitor import Monitor, evaluate, run
from kmedrift.store import Store
from tests.support.living import DAYS


def letter(result):
    if result.passes:
        return "w" if result.rule == "warming_up" else "."
    return "D" if result.status == "drift" else "?"


@dataclass
class Replay:
    monitor: Monitor
    store: Store
    receipts: list

    @classmethod
    def of(cls, batches, **options):
        life = cls(Monitor(name="m", n_resamples=99, **options), Store("sqlite://"), [])
        life.lives(batches)
        return life

    @property
    def letters(self):
        return "".join(letter(each.result) for each in self.receipts)

    def lives(self, batches):
        """The letters of these further days."""
        first = len(self.receipts)
        for day, batch in zip(DAYS[first:], batches, strict=False):
            self.receipts.append(run(self.monitor, batch, time=day, store=self.store))
        return self.letters[first:]

    def judges(self, batch):
        """As its next day, which is not kept."""
        return evaluate(self.monitor, batch, time=DAYS[len(self.receipts)], store=self.store).result
