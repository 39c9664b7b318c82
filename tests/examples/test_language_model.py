"""The language model example, on a tiny model of random weights."""

import json
import math
import random
import re
import struct
import unittest

from harness import ExampleTest

WIDTH, HEADS, KEY_HEADS, INNER, LAYERS = 32, 4, 2, 64, 2
PRINTABLE = [b for b in range(256) if 32 < b < 127 or (b > 160 and b != 173)]
SPELLING = {b: chr(b) for b in PRINTABLE} | {
    b: chr(256 + k) for k, b in enumerate(sorted({*range(256)} - {*PRINTABLE}))
}
MERGES = ["Ġ t", "h e", "Ġt he", "1 2"]
VOCABULARY = ["<|end|>", *(SPELLING[b] for b in range(256)), *(merge.replace(" ", "") for merge in MERGES)]


def read_tensors(path):
    data = path.read_bytes()
    end = 8 + struct.unpack("<Q", data[:8])[0]
    entries = {name: entry for name, entry in json.loads(data[8:end]).items() if name != "__metadata__"}
    return {
        name: list(memoryview(data[end:][slice(*entry["data_offsets"])]).cast({"I64": "q", "F32": "f"}[entry["dtype"]]))
        for name, entry in entries.items()
    }


class LanguageModel(ExampleTest):
    program = "language_model"

    def setUp(self):
        super().setUp()
        draws, narrow = random.Random(0), WIDTH // HEADS * KEY_HEADS
        shapes = {"model.embed_tokens": [len(VOCABULARY), WIDTH], "model.norm": [WIDTH]}
        for layer in range(LAYERS):
            parts = {"input_layernorm": [WIDTH], "post_attention_layernorm": [WIDTH], "mlp.down_proj": [WIDTH, INNER]}
            parts |= {f"self_attn.{k}_proj": [narrow if k in "kv" else WIDTH, WIDTH] for k in "qkvo"}
            parts |= {f"mlp.{k}_proj": [INNER, WIDTH] for k in ("gate", "up")}
            shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in parts.items()}
        header, data = {}, b""
        for name, shape in shapes.items():
            numbers = [draws.gauss(len(shape) == 1, 0.2) for _ in range(math.prod(shape))]
            start, data = len(data), data + b"".join(struct.pack("<f", x)[2:] for x in numbers)
            header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, len(data)]}
        text = json.dumps(header).encode()
        (self.folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
        self.config = {"model_type": "llama", "hidden_size": WIDTH, "num_hidden_layers": LAYERS}
        self.config |= {"num_attention_heads": HEADS, "num_key_value_heads": KEY_HEADS, "tie_word_embeddings": True}
        (self.folder / "config.json").write_text(json.dumps(self.config))
        stages = [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]
        tokenizer = {"pre_tokenizer": {"pretokenizers": stages}, "added_tokens": [{"id": 0, "content": "<|end|>"}]}
        tokenizer["model"] = {"vocab": {token: k for k, token in enumerate(VOCABULARY)}, "merges": MERGES}
        (self.folder / "tokenizer.json").write_text(json.dumps(tokenizer))
        (self.folder / "text").write_text("the cat sat on the mat. " * 20)

    def dump(self, prompt, *flags):
        self.output_of(".", "--prompt", prompt, "--tokens", "0", "--dump", "dump", *flags)
        return read_tensors(self.folder / "dump")

    def perplexity(self, *flags):
        return float(
            re.findall(r"perplexity (\S+)", self.output_of(".", "--score", "text", "--length", "32", *flags))[0]
        )

    def test_tokens_are_merged_within_words(self):
        tokens = [VOCABULARY[k] for k in self.dump("he the 12<|end|>é")["ids"]]
        self.assertEqual(tokens, ["he", "Ġthe", "Ġ", "1", "2", "<|end|>", "Ã", "©"])

    def test_each_way_to_hold_the_weights_gives_the_same_logits(self):
        exact = self.dump("the cat", "--weights", "float32")["logits"]
        for weights, tolerance in [("stored", 1e-4), ("int8", 0.2)]:
            for got, expected in zip(self.dump("the cat", "--weights", weights)["logits"], exact, strict=True):
                self.assertAlmostEqual(got, expected, delta=tolerance)

    def test_it_learns_a_text_and_recites_it_through_its_cache(self):
        targets = "q_proj,k_proj,v_proj,o_proj,up_proj,down_proj"
        flags = ["--length", "32", "--steps", "300", "--rate", "0.01", "--targets", targets, "--recompute", "yes"]
        self.output_of(".", "--train", "text", "--save", "adapter", *flags)
        self.assertLess(self.perplexity("--adapter", "adapter"), self.perplexity() / 20)
        flags = ["--adapter", "adapter", "--prompt", "the cat s", "--tokens", "10", "--temperature", "0"]
        self.assertEqual(self.output_of(".", *flags, "--slots", "500"), "the cat sat on the mat\n")
        names = read_tensors(self.folder / "adapter/adapter_model.safetensors")
        self.assertIn("base_model.model.model.layers.1.self_attn.q_proj.lora_B.weight", names)

    def test_what_it_cannot_do_is_refused(self):
        (self.folder / "latin").write_bytes(b"caf\xe9 au lait")
        self.assert_refused([".", "--score", "latin"], "UTF-8")
        self.assert_refused([".", "--train", "text"], "--save")
        self.assert_refused([".", "--train", "text", "--save", "a", "--targets", "w_proj"], "w_proj")
        (self.folder / "config.json").write_text(json.dumps(self.config | {"rope_scaling": {"factor": 8}}))
        self.assert_refused([".", "--prompt", "a"], "rotary")


if __name__ == "__main__":
    unittest.main()
