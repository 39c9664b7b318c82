"""usage: make_seeds.py WEFT READER FOLDER. Fills the folder with good inputs, for the fuzzer to start from."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]


def short_requests():
    for file in sorted((TESTS / "conformance/cases").rglob("*.jsonl.gz")):
        for case in map(json.loads, gzip.decompress(file.read_bytes()).splitlines()):
            request = json.dumps({key: case[key] for key in ("inputs", "nodes", "outputs")}, separators=(",", ":"))
            if len(request) < 3000:
                yield request


def write_models(weft, reader, folder):
    model = folder / f"model.{reader}"
    command = [weft, "eval", "--backend", "cpu", "--through", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for number, request in enumerate(short_requests()):
            print(request, file=process.stdin, flush=True)
            process.stdout.readline()
            if model.exists():
                model.rename(folder / str(number))


def main(weft, reader, folder):
    folder.mkdir(parents=True, exist_ok=True)
    if reader == "eval":
        for number, request in enumerate(short_requests()):
            (folder / str(number)).write_text(request)
    elif reader in ("graph", "onnx"):
        write_models(weft, reader, folder)
    elif reader in ("npy", "npz", "safetensors"):
        for file in (TESTS / "io/fixtures").glob(f"*.{reader}"):
            shutil.copy(file, folder)
    else:
        sys.exit(f"there is no reader named {reader}: take eval, graph, onnx, npy, npz or safetensors")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
