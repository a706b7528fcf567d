"""The wrapped classifier's hidden states and logits, recorded during its pipeline's forward pass."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ood_gate.numerics.linalg import l2_normalize

if TYPE_CHECKING:
    from transformers import PreTrainedModel


@dataclass(frozen=True)
class ModelStates:
    """A classifier's activations for a batch.

    Attributes:
        hidden: (rows, dimensions). The L2-normalized mean of the last layer over each row's tokens.
        logits: (rows, classes).
    """

    hidden: np.ndarray
    logits: np.ndarray

    @classmethod
    def concatenate(cls, batches: list[ModelStates]) -> ModelStates:
        hidden = np.concatenate([batch.hidden for batch in batches])
        logits = np.concatenate([batch.logits for batch in batches])
        return cls(hidden, logits)

    def take(self, indices: slice | np.ndarray) -> ModelStates:
        return ModelStates(self.hidden[indices], self.logits[indices])


@contextmanager
def record_states(network: PreTrainedModel) -> Iterator[list[ModelStates]]:
    """Yield a list that receives the states of each forward pass of `network` on the calling thread."""
    thread_id = threading.get_ident()
    last_layers = []
    batches: list[ModelStates] = []

    def record_last_layer(module: object, args: object, output: Any) -> None:
        if threading.get_ident() == thread_id:
            last_layers.append(output[0])

    # Another thread's forward pass may find this hook partly registered, and then calls it without `kwargs`.
    def record_batch(module: object, args: object, *kwargs_and_output: Any) -> None:
        if threading.get_ident() != thread_id:
            return
        kwargs, output = kwargs_and_output
        token_states = last_layers.pop().float()
        if kwargs.get("attention_mask") is not None:
            token_states = token_states * kwargs["attention_mask"][..., None]
        hidden = l2_normalize(token_states.sum(1).cpu().numpy())
        batches.append(ModelStates(hidden, output["logits"].float().cpu().numpy()))

    with (
        network.base_model.register_forward_hook(record_last_layer),
        network.register_forward_hook(record_batch, with_kwargs=True),
    ):
        yield batches
