"""Generates text from a Llama-family model. With no arguments, also compares the weight types."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from runtime import WEIGHTS, Runtime
from table import print_table
from transformers import AutoTokenizer, PreTrainedTokenizerBase, TextStreamer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Why is the sky blue?"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="examples/llm/run", description=__doc__)
    parser.add_argument("runtime", help=argparse.SUPPRESS)
    parser.add_argument("model", nargs="?", default=MODEL, help="a folder, or a Hugging Face name")
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--weights", choices=WEIGHTS, default="int8")
    parser.add_argument("--tokens", type=int, default=128, help="the most to generate")
    parser.add_argument("--threads", type=int, help="to generate on; one for each CPU by default")
    parser.add_argument("--raw", action="store_true", help="leave out the model's chat template")
    parser.add_argument("--table", action="store_true", help="also compare the weight types")
    arguments = parser.parse_args()
    if arguments.tokens < 1 or (arguments.threads is not None and arguments.threads < 1):
        parser.error("--tokens and --threads must be at least 1")
    arguments.table |= len(sys.argv) == 2
    return arguments


def find_folder(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    files = ["*.json", "*.jinja", "*.txt", "*.model", "model*.safetensors"]
    return Path(snapshot_download(model, allow_patterns=files, ignore_patterns="*/*"))


def encode(tokenizer: PreTrainedTokenizerBase, prompt: str, raw: bool) -> list[int]:
    if raw or tokenizer.chat_template is None:
        return tokenizer(prompt).input_ids
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids


def main() -> None:
    arguments = parse_arguments()
    if arguments.threads:
        os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    try:
        folder = find_folder(arguments.model)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        sys.exit(f"can't load {arguments.model}: {error}")
    runtime = Runtime(arguments.runtime, folder)

    print(arguments.prompt, end="\n\n", flush=True)
    text = TextStreamer(tokenizer, skip_special_tokens=True)
    prompt = encode(tokenizer, arguments.prompt, arguments.raw)
    for token in runtime.generate(arguments.weights, prompt, arguments.tokens):
        text.put(np.array([token]))
    text.end()
    if arguments.table:
        print()
        print_table(runtime, tokenizer)


if __name__ == "__main__":
    main()
