"""The table of speed, memory and accuracy for each weight type."""

from pydoc_data.topics import topics

import numpy as np
from numpy.typing import NDArray
from runtime import WEIGHTS, Runtime
from transformers import PreTrainedTokenizerBase

# Chapters of the Python language reference, which comes with Python, that are mostly prose.
CHAPTERS = ("objects", "execmodel", "exceptions", "types")
WINDOWS = 4
WINDOW_TOKENS = 512
DECODED_TOKENS = 64
COLUMNS = (
    "Prompt T1",
    "Prompt T2",
    "Decode T1",
    "Decode T2",
    "MiB",
    "Perplexity",
    "KL",
    "Same top",
)


def evaluation_tokens(tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """Each window starts as the tokenizer starts a text, which some models depend on."""
    paragraphs = [block for chapter in CHAPTERS for block in topics[chapter].split("\n\n")]
    text = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
    start, tokens = tokenizer("").input_ids, tokenizer(text, add_special_tokens=False).input_ids
    step = WINDOW_TOKENS - len(start)
    return [token for i in range(WINDOWS) for token in start + tokens[i * step : (i + 1) * step]]


def log_softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max()
    return shifted - np.log(np.exp(shifted).sum())


def accuracy(
    logits: NDArray[np.float32], exact: NDArray[np.float32], tokens: list[int]
) -> list[str]:
    """Perplexity, mean KL divergence from `exact`, and how often the top token is the same."""
    scores = []
    for i, following in enumerate(tokens[1:]):
        if (i + 1) % WINDOW_TOKENS != 0:
            got, expected = log_softmax(logits[i]), log_softmax(exact[i])
            divergence = (np.exp(expected) * (expected - got)).sum()
            scores.append((-got[following], divergence, got.argmax() == expected.argmax()))
    surprise, divergence, same = np.mean(scores, axis=0)
    return [f"{np.exp(surprise):.3f}", f"{divergence:.5f}", f"{same:.1%}"]


def print_row(name: str, cells: list[str]) -> None:
    padded = [cell.rjust(max(len(title), 7)) for cell, title in zip(cells, COLUMNS, strict=True)]
    print("|", " | ".join([name.ljust(11), *padded]), "|", flush=True)


def print_table(runtime: Runtime, tokenizer: PreTrainedTokenizerBase) -> None:
    tokens = evaluation_tokens(tokenizer)
    print("Tokens a second on T threads, the process's memory, and accuracy against FP32.\n")
    print_row("Weights", list(COLUMNS))
    print_row("-" * 11, [":".rjust(max(len(title), 7), "-") for title in COLUMNS])
    exact = runtime.logits("fp32", tokens, WINDOW_TOKENS)
    for weights in WEIGHTS:
        timed = runtime.time(weights, tokens[:WINDOW_TOKENS], DECODED_TOKENS)
        prompt_one, decode_one, prompt_two, decode_two, kib = timed
        costs = [f"{x:.0f}" for x in (prompt_one, prompt_two, decode_one, decode_two, kib / 1024)]
        logits = exact if weights == "fp32" else runtime.logits(weights, tokens, WINDOW_TOKENS)
        print_row(weights, costs + accuracy(logits, exact, tokens))
