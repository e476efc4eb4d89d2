"""A real `llama-server` on loopback, and Llama models in its file format."""

import json
import shutil
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

from tests.servers import free_port, wait_for

SERVER = shutil.which("llama-server")


def write_gguf(model, tokenizer, path):
    """Save a Transformers Llama and its byte-level tokenizer in float32, and return the path."""
    import gguf

    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    add_tokenizer(writer, tokenizer, config.vocab_size)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.state_dict().items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring dimensions, where Transformers pairs the two halves.
            halves = weight.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weight = halves.transpose(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def add_tokenizer(writer, tokenizer, size):
    from gguf import TokenType

    tokens = [f"<unused{number}>" for number in range(size)]
    kinds = [TokenType.UNUSED] * size
    for token, number in tokenizer.get_vocab().items():
        tokens[number] = token
        kinds[number] = TokenType.NORMAL
    for number, added in tokenizer.added_tokens_decoder.items():
        kinds[number] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    # The file must have a merge. This one is of two tokens that are never side by side in a word.
    writer.add_token_merges([" ".join(pair) for pair in merges] or ["<s> </s>"])
    writer.add_bos_token_id(tokenizer.eos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


@contextmanager
def serving(model, log, *flags):
    """Serve a GGUF file, and yield the address once the model is loaded."""
    port = free_port()
    words = [SERVER, "--model", model, "--host", "127.0.0.1", "--port", port, "--offline"]
    words += ["--threads", 1, "--metrics", *flags]
    with log.open("w") as file:
        process = subprocess.Popen(list(map(str, words)), stdout=file, stderr=file)
    try:
        wait_for(port, process, log, seconds=60)
        url = f"http://127.0.0.1:{port}"
        while not is_loaded(url):
            time.sleep(0.1)
        yield url
    finally:
        process.terminate()
        process.wait()


def is_loaded(url):
    try:
        urllib.request.urlopen(f"{url}/health").close()
    except urllib.error.HTTPError:
        return False
    return True
