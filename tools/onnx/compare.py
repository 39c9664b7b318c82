#!/usr/bin/env python3
"""Runs ResNet-18 and all-MiniLM-L6-v2 in Weft and in ONNX Runtime, and trains each for one step in Weft.

It downloads both from Hugging Face, and needs: torch timm onnx onnxruntime huggingface_hub safetensors
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

Arrays = dict[str, np.ndarray]
TOLERANCE = 1e-4
RUNS = 20


def export_resnet(path: Path) -> Path:
    if not path.exists():
        import timm
        import torch

        model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
        torch.onnx.export(
            model,
            (torch.zeros(2, 3, 224, 224),),
            path,
            input_names=["images"],
            output_names=["logits"],
            dynamic_axes={"images": {0: "batch"}, "logits": {0: "batch"}},
            opset_version=17,
            dynamo=False,
        )
    return path


def images(batch: int) -> Arrays:
    return {"images": np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)}


def sentences(batch: int) -> Arrays:
    """Up to 128 tokens each. Every sentence is 9 shorter than the one before."""
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, 128))
    mask = (np.arange(128) < 128 - 9 * np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def compare(name: str, model: Path, feed: Callable[[int], Arrays], programs: Path, threads: int) -> bool:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    passed = True
    for batch in (1, 8):
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs, given = Path(folder, "in.safetensors"), Path(folder, "out.safetensors"), feed(batch)
            save_file(given, inputs)
            output_of(programs / "weft", "run", model, "-i", inputs, "-o", outputs)
            ours = load_file(outputs)
            before, after = map(float, output_of(programs / "weft-onnx-step", model, inputs).split())
            profile = output_of(programs / "weft", "profile", model, "-i", inputs, "--threads", threads, "--runs", RUNS)

        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        theirs = dict(zip([output.name for output in session.get_outputs()], session.run(None, given), strict=True))
        their_time = 1000 * statistics.median(timeit.repeat(lambda: session.run(None, given), number=1, repeat=RUNS))  # noqa: B023
        our_time = float(re.findall(r"a run: (\S+) ms", profile)[0])
        difference = np.max([np.abs(ours[key] - value).max() for key, value in theirs.items()])
        print(
            f"| {name} | {batch} | {difference:.1e} | {our_time:.1f} | {their_time:.1f} | {before:.3f} to {after:.3f} |"
        )
        passed = passed and bool(difference <= TOLERANCE) and after < before
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where resnet18.onnx is kept")
    parser.add_argument("--programs", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    models = [
        ("ResNet-18", export_resnet(args.folder / "resnet18.onnx"), images),
        ("all-MiniLM-L6-v2", Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")), sentences),
    ]
    print(
        "| model | batch | largest difference | Weft, ms | ONNX Runtime, ms | loss, by one step |",
        "|---" * 6 + "|",
        sep="\n",
    )
    results = [compare(*model, args.programs, args.threads) for model in models]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
