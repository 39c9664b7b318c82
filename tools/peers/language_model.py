"""Compares examples/language_model with transformers and PEFT: language_model.py PROGRAM MODEL_FOLDER TEXT_FILE."""

import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import peft
import tokenizers
import torch
import transformers
from safetensors.torch import load_file

TEXTS = [
    "The quick brown fox's 1,024 friends didn't jump.\n\n  Why?\t<|endoftext|>x",
    "Größenwahn, déjà vu; Привет, мир! Γειά σου. مرحبا بالعالم ١٢٣",
    "こんにちは世界。你好，世界！안녕하세요 नमस्ते दुनिया สวัสดี 🙂👍🏽 ½",
]
STEPS, LENGTH = 20, 512


def main(program: str, folder: str, text_file: str, scratch: str) -> None:
    def run(*flags: object, weights: str = "float32") -> str:
        command = [program, folder, "--weights", weights, *map(str, flags)]
        return subprocess.run(command, check=True, capture_output=True, errors="replace").stderr

    for weights, slots in [("float32", 64), ("float32", 4096), ("stored", 64), ("int8", 64)]:
        flags = ["--prompt", "The capital of France is", "--tokens", 48, "--temperature", 0, "--slots", slots]
        print(f"{weights}, {slots} slots:", run(*flags, weights=weights).strip())
    for weights in ("float32", "int8"):
        command = [program, folder, "--weights", weights, "--score", text_file, "--length", str(LENGTH)]
        print(f"{weights}:", subprocess.check_output(command, text=True).strip())

    train = ["--train", text_file, "--length", LENGTH]
    run(*train, "--steps", 0, "--save", f"{scratch}/start")
    log = run(*train, "--steps", STEPS, "--adapter", f"{scratch}/start", "--save", f"{scratch}/end")
    own_memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    # AutoTokenizer replaces the file's pre-tokenizer, which the model was trained with, by that of GPT-2.
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    exact = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for text in TEXTS:
        run("--prompt", text, "--tokens", 0, "--dump", f"{scratch}/dump")
        own, ids = load_file(f"{scratch}/dump"), tokenizer.encode(text).ids
        with torch.no_grad():
            single, double = (m(own["ids"][None]).logits[0] for m in (model, exact))
        errors = [
            (a - b).abs().max().item() for a, b in [(own["logits"], single), (own["logits"], double), (single, double)]
        ]
        print(f"ids match: {ids == own['ids'].tolist()}; logits differ by {errors[0]:.1e}")
        print(f"  from float64: Weft {errors[1]:.1e}, PyTorch {errors[2]:.1e}")
    del exact

    tuned = peft.PeftModel.from_pretrained(model, f"{scratch}/start", is_trainable=True)
    adam = torch.optim.Adam([p for p in tuned.parameters() if p.requires_grad], lr=1e-3)
    ids = torch.tensor(tokenizer.encode(Path(text_file).read_text()).ids)
    windows, losses, start = ids.unfold(0, LENGTH + 1, LENGTH), [], time.perf_counter()
    for step in range(STEPS):
        window = windows[step % len(windows)]
        loss = torch.nn.functional.cross_entropy(tuned(window[None, :-1], use_cache=False).logits[0], window[1:])
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    seconds, memory = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{STEPS} losses differ by {np.abs(np.load(f'{scratch}/end/losses.npy') - losses).max():.1e}")
    own_seconds = re.findall(r"after (\S+) s", log)[0]
    print(f"Weft {own_seconds} s, {own_memory >> 10} MB; PyTorch {seconds:.1f} s, {memory >> 10} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], sys.argv[2], sys.argv[3], temporary)
