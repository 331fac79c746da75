"""What OpenAI's APIs have in common: the parts of a message, and the way tokens are counted."""

from tapd.llm.dialects.reading import (
    BlockReaders,
    array,
    count,
    inclusive_usage,
    media_at,
    read_content,
    string,
)
from tapd.llm.jsontext import Json, JsonObject
from tapd.llm.model import Block, Media, Text, Thinking, Usage


def read_parts(content: Json) -> tuple[Block, ...]:
    return read_content(_PARTS, content)


def read_usage(usage: Json, prompt_name: str, output_name: str) -> Usage | None:
    """Read `usage`, whose two main counts have the given names, with the vendors' variations."""
    if type(usage) is not dict or not usage:
        return None
    prompt, output = count(usage, prompt_name), count(usage, output_name)
    details = usage.get(f"{prompt_name}_details")
    read = (
        count(details, "cached_tokens")
        or count(usage, "prompt_cache_hit_tokens")  # DeepSeek
        or count(usage, "cached_tokens")  # Moonshot
        or count(usage, "cache_read_input_tokens")  # gateways to Anthropic
    )
    written = (
        count(details, "cache_write_tokens")
        or count(details, "cache_creation_input_tokens")  # DashScope
        or count(usage, "cache_creation_input_tokens")
    )
    reasoning = count(usage, f"{output_name}_details", "reasoning_tokens")
    surplus = max(0, count(usage, "total_tokens") - prompt - output) if prompt else 0
    if read + written > prompt or (surplus != reasoning and surplus == read + written):
        prompt += read + written  # this vendor counts cached tokens beside the prompt, not in it
        surplus = max(0, surplus - read - written)
    # Google and xAI count reasoning in the total, but not in the output.
    reasoning = reasoning or surplus or count(usage, "reasoning_tokens")
    return inclusive_usage(prompt, read, written, output + surplus, reasoning)


def _text(part: JsonObject) -> Text:
    return Text(string(part["text"]))


def _image(part: JsonObject) -> Media:
    image = part["image_url"]
    return media_at(image["url"] if type(image) is dict else image or part["url"], "image/*")


def _file(file: JsonObject) -> Media:
    name, data = string(file.get("filename")), string(file.get("file_data"))
    if data and not data.startswith("data:"):
        return Media("application/pdf", data, name=name)
    return media_at(data or file["file_url"], "application/pdf", name)


def _audio(part: JsonObject) -> Media:
    audio = part["input_audio"]
    return Media(f"audio/{audio['format']}", string(audio["data"]))


def _thinking(part: JsonObject) -> Thinking:
    pieces = array(part["thinking"])  # Mistral's are parts in their turn
    text = "".join(piece if type(piece) is str else piece["text"] for piece in pieces)
    return Thinking(text, string(part.get("signature")))


_PARTS: BlockReaders = {
    "text": _text,
    "input_text": _text,
    "output_text": _text,
    "refusal": lambda part: Text(string(part["refusal"])),
    "thinking": _thinking,
    "image_url": _image,
    "input_image": _image,
    "computer_screenshot": _image,
    "file": lambda part: _file(part["file"]),
    "input_file": _file,
    "input_audio": _audio,
}
