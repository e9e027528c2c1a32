"""Get a bridge of our own from a name, a folder, a bridge or a Hugging Face model."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformer_lens.model_bridge import TransformerBridge
from transformer_lens.model_bridge.sources.tl_legacy import TL_LEGACY_MODEL_NAMES
from transformer_lens.tools.model_registry.registry_io import resolve_model_alias
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from causal.errors import InputError, unknown

WELL_KNOWN = (
    *("gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl", "distilgpt2"),
    *(f"EleutherAI/pythia-{size}" for size in ("70m", "160m", "410m", "1b")),
    "HuggingFaceTB/SmolLM2-135M",
)


def choose_device(name: str | None) -> torch.device:
    """CUDA if present, else the CPU. MPS can be silently wrong, so it is never chosen unasked."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name == "gpu":  # The nearest spelling is cpu, which is the opposite of what was meant.
        raise InputError("unknown device 'gpu': it is cuda for an NVIDIA GPU, and mps for Apple's")
    if name.partition(":")[0] not in ("cpu", "cuda", "mps"):
        raise unknown("device", name, ["cpu", "cuda", "cuda:1", "mps"])
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"device {name!r} is not available here: {reason}") from error


def load_tokenizer(name: str, trust_remote_code: bool = False) -> Any:
    with _loading("a tokenizer from", name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=trust_remote_code)
    # A folder with a config but no vocabulary gives a tokenizer that encodes nothing.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{name} has no tokenizer: tokenizer.json is missing")
    return tokenizer


def load_bridge(
    model: Any,
    *,
    tokenizer: Any = None,
    device: torch.device,
    dtype: torch.dtype,
    trust_remote_code: bool = False,
) -> TransformerBridge:
    """An eval-mode bridge that we may alter. A model in memory is copied, sharing its weights."""
    if isinstance(model, str | Path):
        name = _name_of(model)
        with _loading("model", name):
            if name in TL_LEGACY_MODEL_NAMES:
                model = TransformerBridge.boot_tl_legacy(name, device="cpu", dtype=dtype)
            else:
                model = _from_pretrained(name, dtype, trust_remote_code)
    if not isinstance(model, nn.Module):
        raise InputError(
            f"a model is a name, a folder, a bridge or a Hugging Face model, not {type(model)}"
        )
    if isinstance(model, TransformerBridge):
        bridge = _twin(model, device, dtype)
        bridge.cfg.device, bridge.cfg.dtype = str(device), dtype
        if tokenizer is not None:
            bridge.tokenizer = tokenizer
    else:
        bridge = _wrap(model, tokenizer, device, dtype, trust_remote_code)
    if bridge.tokenizer is None:
        raise InputError("this model has no tokenizer: pass one as tokenizer=")
    if device.type == "mps":
        check_against_cpu(bridge, device, dtype)
    return bridge.eval().requires_grad_(False)


@torch.no_grad()
def check_against_cpu(model: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    tokens = torch.arange(1, 9)[None]
    expected = _twin(model, torch.device("cpu"), dtype)(tokens)
    if not torch.allclose(model(tokens.to(device)).cpu(), expected, atol=_slack(expected)):
        raise InputError(f"this model's logits on {device} differ from the CPU's: use --device cpu")


def fingerprint(bridge: TransformerBridge) -> str:
    """Changes with the weights, the configuration or the vocabulary, but not with the device."""
    digest = hashlib.sha256(repr(sorted(bridge.tokenizer.get_vocab().items())).encode())
    config = vars(getattr(bridge.original_model, "config", bridge.cfg))
    elsewhere = ("_", "transformers_version", "device")
    digest.update(
        repr([x for x in sorted(config.items()) if not x[0].startswith(elsewhere)]).encode()
    )
    for weight in bridge.original_model.parameters():
        digest.update(weight.detach().flatten().view(torch.uint8).cpu().numpy().data)
    return digest.hexdigest()[:16]


def _name_of(model: str | Path) -> str:
    """A folder's path, or a name on the hub."""
    path = Path(model).expanduser()
    if path.is_file():
        raise InputError(f"{path} is a file: name the folder with config.json and the weights")
    if path.exists():
        return str(path)
    if isinstance(model, Path) or model.startswith((".", "/", "~")) or model.count("/") > 1:
        raise InputError(f"there is no model folder {path}")
    return resolve_model_alias(model) or model


def _from_pretrained(name: str, dtype: torch.dtype, trust_remote_code: bool) -> nn.Module:
    if Path(name).is_dir() and not (Path(name) / "config.json").exists():
        raise InputError(f"{name} is not a model folder: config.json is missing")
    model, report = AutoModelForCausalLM.from_pretrained(
        name, dtype=dtype, trust_remote_code=trust_remote_code, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{name} is not a whole language model: {len(missing)} of its weights would be "
            f"random, such as {missing[0]}"
        )
    return model


def _wrap(
    model: Any, tokenizer: Any, device: torch.device, dtype: torch.dtype, trust_remote_code: bool
) -> TransformerBridge:
    name = getattr(model, "name_or_path", "")
    if tokenizer is None and not name:
        raise InputError("this model does not say where it came from: pass tokenizer= as well")
    tokenizer = copy.deepcopy(tokenizer) if tokenizer else load_tokenizer(name, trust_remote_code)
    twin = _twin(model, device, dtype)
    hooked = {name: module for name, module in twin.named_modules() if _has_hooks(module)}
    twin.config.architectures = twin.config.architectures or [type(model).__name__]
    tokens = torch.arange(1, 9, device=device)[None]
    with torch.no_grad():
        expected = getattr(twin(tokens), "logits", None)
        if expected is None:
            raise InputError(f"{type(model).__name__} has no language-model head")
        early = twin(tokens.clamp(max=4)).logits[:, :4]
        if not torch.allclose(early, expected[:, :4], atol=_slack(expected)):
            raise InputError(f"{type(model).__name__} is not a decoder: it reads later tokens")
        with _loading("model", name or type(model).__name__):
            bridge = TransformerBridge.boot_transformers(
                name or type(model).__name__, hf_model=twin, tokenizer=tokenizer
            ).eval()
        # The bridge writes attention and norms anew. So it misses some rare options of a
        # configuration, and the hooks on those modules.
        called: set[nn.Module] = set()
        with ExitStack() as stack:
            for module in hooked.values():
                stack.enter_context(module.register_forward_pre_hook(lambda m, _: called.add(m)))
            logits = bridge(tokens)
        if skipped := [path for path, module in hooked.items() if module not in called]:
            raise InputError(
                f"TransformerLens would skip your hook on {skipped[0]}: hook a block, an MLP or "
                "an output projection, or pass a TransformerBridge with its own hooks"
            )
        if not torch.allclose(logits, expected, atol=_slack(expected)):
            raise InputError(
                f"TransformerLens does not reproduce the logits of this {type(model).__name__}, "
                "so no verdict on it could be trusted"
            )
    return bridge


def _has_hooks(module: nn.Module) -> bool:
    """Not counting those with which transformers collects attention weights."""
    hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
    return any(not getattr(hook, "__module__", "").startswith("transformers.") for hook in hooks)


def _slack(logits: torch.Tensor) -> float:
    """Far above rounding, far below a difference in the architecture."""
    if not logits.isfinite().all():
        raise InputError(f"the model's logits are not finite in {logits.dtype}: use float32")
    return float(logits.abs().max()) * max(1e-3, 16 * torch.finfo(logits.dtype).eps)


def _twin(model: nn.Module, device: torch.device, dtype: torch.dtype) -> Any:
    """A copy of the module tree whose weights are the same memory, where device and type allow."""
    shared: dict[int, Any] = {}
    for weight in model.parameters():
        cast = dtype if weight.is_floating_point() else weight.dtype
        shared[id(weight)] = nn.Parameter(weight.detach().to(device, cast), requires_grad=False)
    for name, buffer in model.named_buffers():
        # Rotary frequencies keep their precision, as when a checkpoint is loaded.
        follows = buffer.is_floating_point() and "inv_freq" not in name
        shared[id(buffer)] = buffer.detach().to(device, dtype if follows else buffer.dtype)
    return copy.deepcopy(model, shared).eval()


@contextmanager
def _loading(what: str, name: str) -> Iterator[None]:
    """Load without progress bars, and say plainly why it failed."""
    bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each of the hub, safetensors and tokenizers has its own errors.
        reason = " ".join(str(error).split())[:300]
        if isinstance(error, OSError) and not Path(name).exists() and name not in WELL_KNOWN:
            hint = unknown("model", name, WELL_KNOWN)
            raise InputError(f"{hint}, any other hub name, or a folder. ({reason})") from error
        raise InputError(f"cannot load {what} {name}: {reason}") from error
    finally:
        if bars:
            transformers_logging.enable_progress_bar()
