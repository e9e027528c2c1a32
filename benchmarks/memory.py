"""The peak memory of `search`, on many prompts and on a long one."""

import json
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import SEED
from benchmarks.scaling import command


def main() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        for count in (40, 400):
            words = f"search --tasks ioi --n-prompts {count} --seed {SEED}"
            print(f"{count} IOI prompts: {command(words)}", flush=True)
        # 500 tokens with BOS, of which the third differs.
        walk = " They walked on and on along the road." * 54
        texts = (
            f"Then{name} met Tom.{walk} At last Tom gave the small key to"
            for name in (" Mary", " Anna")
        )
        record = dict(zip(("prompt", "counterfactual"), texts, strict=True))
        Path("long.jsonl").write_text(json.dumps({**record, "answer": " Mary", "foil": " Anna"}))
        measured = command("search --tasks long.jsonl --out long")
        verdict = json.loads(Path("long/verdicts.jsonl").read_text())
        print(f"{len(verdict['tokens'])} tokens, {verdict['status']}: {measured}")


if __name__ == "__main__":
    main()
