"""Writes the files in fixtures/ with NumPy, PyTorch and safetensors. Each array is 0, 1, ... 23 as [2, 3, 4]."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).parent / "fixtures"
DTYPES = "bool int8 uint8 int16 int32 int64 float16 bfloat16 float32 float64 complex64".split()

counting = np.arange(24).reshape(2, 3, 4)
np.save(FOLDER / "plain.npy", counting.astype("<f4"))
np.save(FOLDER / "fortran.npy", np.asfortranarray(counting.astype("<f8")))
np.save(FOLDER / "big_endian.npy", counting.astype(">i2"))
np.save(FOLDER / "big_endian_fortran.npy", np.asfortranarray(counting.astype(">c8")))
for major in (2, 3):
    with open(FOLDER / f"version_{major}.npy", "wb") as file:
        np.lib.format.write_array(file, counting.astype("<f2"), version=(major, 0))
np.savez_compressed(FOLDER / "compressed.npz", counting.astype("<i8"), größe=np.asfortranarray(counting.astype("<f4")))

tensors = {name: torch.tensor(counting).to(getattr(torch, name)) for name in DTYPES}
tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(2, 0)}
save_file(tensors, FOLDER / "dtypes.safetensors", metadata={"format": "pt"})
