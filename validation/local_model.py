"""A real model server on loopback: Hanabi transcripts through both SDKs, on to n_eff and a verdict.

It needs llama.cpp's llama-server on the PATH, and downloads a 135M-parameter model.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd

import corrtom as ct
from validation.common import markdown, publish, seeded, with_interval

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
N_GAMES = 4
N_CALLS = 4 * N_GAMES
RERUN = "rerun with the server gone"
# Enough in a row to stop a run, if they were not known to be the prompts' own fault.
LONG_PROMPTS = {n: f"{n} " + "word " * (3000 if 0 < n <= 12 else 1) for n in range(14)}
LONG = "12 prompts too long, of 14"


def convert(source, file):
    """The Hugging Face weights as a GGUF file, in eight bits for speed."""
    import gguf
    import safetensors

    config, tokenizer, chat = (
        json.loads((source / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    vocabulary, special = (
        tokenizer["model"]["vocab"],
        {token["id"] for token in tokenizer["added_tokens"]},
    )
    settings = {
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "block_count": config["num_hidden_layers"],
        "feed_forward_length": config["intermediate_size"],
        "head_count": heads["q_proj"],
        "head_count_kv": heads["k_proj"],
        "layer_norm_rms_eps": config["rms_norm_eps"],
        "rope_freq_base": config["rope_theta"],
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": sorted(vocabulary, key=vocabulary.get),
        "token_types": [3 if token in special else 1 for token in range(len(vocabulary))],
        "token_merges": [
            m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]
        ],
        "bos_token_id": config["bos_token_id"],
        "eos_token_id": config["eos_token_id"],
        "chat_template": chat["chat_template"],
    }
    writer, names = (
        gguf.GGUFWriter(file, "llama"),
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, settings["block_count"]),
    )
    for name, value in settings.items():
        getattr(writer, f"add_{name}")(value)
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        # A bfloat16 is the top half of a float32.
        weights = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(
            np.float32
        )
        if count := heads.get(
            name.split(".")[-2]
        ):  # llama.cpp interleaves each head's rotary halves
            weights = weights.reshape(count, 2, -1, tensor["shape"][1]).swapaxes(1, 2)
        weights = weights.reshape(tensor["shape"])
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim > 1 else "F32"]
        writer.add_tensor(
            names.get_name(name, try_suffixes=(".weight",)),
            gguf.quantize(weights, kind),
            raw_dtype=kind,
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def server(file, *flags):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        "llama-server",
        "-m",
        file,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "2048",
        "-np",
        "1",
        "--threads",
        "1",
    ]
    with subprocess.Popen(
        [*command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.3)
            else:
                sys.exit("llama-server did not start.")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def through(provider, file, store):
    game = ct.sims.Hanabi()
    schema, model = ct.llm.answer_schema(game), f"{provider}/smollm2"
    # On the Messages route this server enforces only a schema given at its start.
    flags = ["--no-jinja", "--json-schema", json.dumps(schema)] if provider == "anthropic" else []
    with server(file, *flags) as address:
        options = {
            "base_url": f"{address}/v1" if provider == "openai" else address,
            "concurrency": 1,
            "max_tokens": 100,
        }
        replies = ct.llm.run(
            ct.llm.hanabi_prompts(N_GAMES), model, store=store, schema=schema, **options
        )
        with warnings.catch_warnings(action="ignore", category=ct.ReliabilityWarning):
            mixed = ct.llm.run(
                LONG_PROMPTS,
                model,
                samples=1,
                store=store,
                schema=schema,
                field="player_0",
                **options,
            )
    again = ct.llm.run(ct.llm.hanabi_prompts(N_GAMES), model, store=store, schema=schema, **options)
    team, rng = ct.llm.team(replies, game, model), seeded(provider)
    worth, gate = (
        ct.n_eff(team.teammates, rng=rng),
        ct.gate(team.errors, ct.inject(game, rng=rng), rng=rng),
    )
    return {
        "SDK": provider,
        "answered": f"{replies.answer.count()} of {len(replies)}",
        RERUN: "the same" if again.equals(replies) else "differs",
        LONG: f"{mixed.status.eq('failed').sum()} failed, {mixed.answer.isin(['A', 'B']).sum()} read",
        "served by": ", ".join({Path(name).name for name in replies.served_by}),
        "says A": np.mean(team.teammates.to_frame().answer == "A"),
        "accuracy": 1 - worth.error_rate,
        "n_eff": with_interval(worth, 2),
        "gate": with_interval(gate, 2),
        "verdict": gate.verdict,
    }


def main():
    from huggingface_hub import snapshot_download

    if not shutil.which("llama-server"):
        sys.exit("Put llama-server on the PATH; conda-forge's llama.cpp has it.")
    os.environ.update(ANTHROPIC_API_KEY="dummy", OPENAI_API_KEY="dummy", no_proxy="127.0.0.1")
    source = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    with tempfile.TemporaryDirectory() as folder:
        convert(source, file := Path(folder, "model.gguf"))
        table = pd.DataFrame(
            through(name, file, Path(folder, "store")) for name in ("openai", "anthropic")
        )
    publish(
        "A local model through both SDKs",
        [
            f"{MODEL} (Q8_0) under llama.cpp, as a clone team on {N_GAMES} Hanabi openings with "
            "three lives. A model this small tests the plumbing, not the reading of dialects.",
            markdown(table),
        ],
        {
            "every request has an answer": table.answered.eq(f"{N_CALLS} of {N_CALLS}").all(),
            "both SDKs' replies are stored and reach a verdict": table[RERUN].eq("the same").all(),
            "prompts too long do not stop the run": table[LONG].eq("12 failed, 2 read").all(),
        },
    )


if __name__ == "__main__":
    main()
