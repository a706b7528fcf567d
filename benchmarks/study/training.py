"""The training loop and the evaluation loop."""

import random
from collections.abc import Sequence

import torch
import transformers
from tqdm.auto import tqdm

from benchmarks.study.heads import ClassificationHead, RowResult, TokenizedRow
from benchmarks.study.profiles import TrainingConfig
from benchmarks.study.sources import Row
from ood_gate.utils.batching import iter_slices

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_EVALUATION_BATCH_SIZE = 16


def get_compute_dtype() -> torch.dtype:
    """Return bfloat16 if the device supports it natively, and float32 otherwise."""
    has_bf16 = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if DEVICE == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.bfloat16 if has_bf16 else torch.float32


def get_compute_precision() -> str:
    """Return the name of `get_compute_dtype()` in a provenance record."""
    return "bf16" if get_compute_dtype() == torch.bfloat16 else "f32"


def fine_tune(
    head: ClassificationHead, rows: Sequence[Row], config: TrainingConfig, seed: int, name: str
) -> list[float]:
    """Train `head.model` in place, and return the mean loss of each epoch. `name` labels the progress bar."""
    # The model computes in bf16 and the optimizer updates f32 master weights: on a CPU, twice as fast as autocast.
    master_weights = [weight.detach().to(DEVICE, copy=True) for weight in head.model.parameters()]
    model_weights = list(head.model.to(DEVICE, get_compute_dtype()).train().parameters())
    tokenized, rng = [head.tokenize_row(row) for row in rows], random.Random(seed)
    epochs = [_batch_by_length(tokenized, config.batch_size, rng) for _ in range(config.epoch_count)]
    step_count = sum(map(len, epochs))
    optimizer = torch.optim.AdamW(master_weights, config.learning_rate, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, step_count // 10, step_count)
    losses = [0.0] * config.epoch_count
    with tqdm(total=step_count, desc=f"training on {name}", mininterval=5) as progress:
        for epoch, batches in enumerate(epochs):
            for batch in batches:
                loss = head.compute_loss(batch)
                gradients = torch.autograd.grad(loss, model_weights, materialize_grads=True)  # a pooler may be unused
                for weight, gradient in zip(master_weights, gradients, strict=True):
                    weight.grad = gradient.float()
                torch.nn.utils.clip_grad_norm_(master_weights, 1.0)
                optimizer.step()
                schedule.step()
                for model_weight, master_weight in zip(model_weights, master_weights, strict=True):
                    model_weight.data.copy_(master_weight)
                losses[epoch] += loss.item() / len(batches)
                progress.update()
    return losses


def _batch_by_length(rows: list[TokenizedRow], batch_size: int, rng: random.Random) -> list[list[TokenizedRow]]:
    """Return shuffled batches of rows with similar lengths, which need little padding."""
    ordered = sorted(rows, key=lambda row: len(row) * rng.uniform(0.95, 1.05))
    batches = [ordered[batch] for batch in iter_slices(len(ordered), batch_size)]
    return rng.sample(batches, len(batches))


def evaluate_model(head: ClassificationHead, rows: list[Row], name: str) -> list[RowResult]:
    """Return the result of each of `rows`, in their order. `name` labels the progress bar."""
    head.model.eval()
    order = sorted(range(len(rows)), key=lambda index: len(rows[index].text) + len(rows[index].text_pair or ""))
    batches = [order[batch] for batch in iter_slices(len(rows), _EVALUATION_BATCH_SIZE)]
    row_results: dict[int, RowResult] = {}
    with torch.no_grad():
        for indices in tqdm(batches, desc=f"testing on {name}", mininterval=5):
            row_results.update(zip(indices, head.evaluate_rows([rows[index] for index in indices]), strict=True))
    return [row_results[index] for index in range(len(rows))]
