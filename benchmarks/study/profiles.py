"""The dataset sizes and hyperparameters of each task, in three profiles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from benchmarks.study.sources import SOURCES, DatasetSource
from ood_gate import encoders

BERT = "google-bert/bert-base-uncased"
MPNET = "sentence-transformers/all-mpnet-base-v2"
EMBEDDINGS = {"minilm": encoders.ENGLISH, "static": encoders.STATIC_BERT, "mpnet": MPNET}
TASKS = ("sentiment", "choice", "qa", "nli")


@dataclass(frozen=True)
class TrainingConfig:
    """The maximum split sizes of one task, and its fine-tuning hyperparameters. `max_length` is in tokens."""

    train_row_count: int
    test_row_count: int
    max_length: int
    learning_rate: float
    batch_size: int
    epoch_count: int


@dataclass(frozen=True)
class Profile:
    """The settings of a whole study.

    Attributes:
        model: The model to fine-tune.
        configs: The configuration of each of `TASKS`.
        dropout: The dropout probability in fine-tuning.
        embeddings: The encoders under which the similarities are computed, by the names of their result directories.
        sources: The datasets, by name.
        paper_protocol_seed_count: The number of 20-row samples under the paper's protocol.
        max_mpnet_rows: The maximum training and test rows to embed with mpnet, or None for whole splits.
        seed: The seed of the splits and of training.
    """

    model: str
    configs: dict[str, TrainingConfig]
    dropout: float = 0.0
    embeddings: Mapping[str, str] = field(default_factory=EMBEDDINGS.copy)
    sources: Mapping[str, DatasetSource] = field(default_factory=lambda: SOURCES)
    paper_protocol_seed_count: int = 20
    max_mpnet_rows: tuple[int, int] | None = None
    seed: int = 0

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(source.task for source in self.sources.values()))

    @property
    def main_embedding(self) -> str:
        """The embedding of the gate, of the figures and of the table of all cells."""
        return next(iter(self.embeddings))

    def list_datasets(self, task: str) -> list[str]:
        return [name for name, source in self.sources.items() if source.task == task]

    def select_tasks(self, tasks: Collection[str]) -> Profile:
        """Return the profile with only the datasets of `tasks`."""
        return replace(self, sources={name: source for name, source in self.sources.items() if source.task in tasks})

    def get_config(self, task: str) -> TrainingConfig:
        """Return the configuration of `task`. A user's own task has that of the sentiment task."""
        return self.configs.get(task, self.configs["sentiment"])


PROFILES = {
    "paper": Profile(
        BERT,
        {
            "sentiment": TrainingConfig(3310, 909, 512, 5e-5, 8, 2),
            "choice": TrainingConfig(8134, 920, 128, 5e-5, 8, 2),
            "qa": TrainingConfig(61688, 4212, 384, 2e-5, 16, 2),
            "nli": TrainingConfig(635, 146, 128, 1e-5, 8, 5),
        },
        dropout=0.1,
    ),
    "cpu": Profile(
        BERT,
        {
            "sentiment": TrainingConfig(3310, 909, 128, 5e-5, 16, 2),
            "choice": TrainingConfig(3000, 920, 64, 5e-5, 16, 2),
            "qa": TrainingConfig(800, 270, 256, 5e-5, 8, 2),
            "nli": TrainingConfig(635, 146, 128, 3e-5, 16, 5),
        },
        max_mpnet_rows=(150, 70),
    ),
    "smoke": Profile(
        encoders.ENGLISH,
        dict.fromkeys(TASKS, TrainingConfig(32, 4, 96, 1e-4, 16, 1)),
        embeddings={"minilm": encoders.ENGLISH},
        paper_protocol_seed_count=2,
    ),
}
