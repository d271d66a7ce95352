"""What a file says of where it came from. All of it can be forged or stripped but a signature."""

import io
import json
import re
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

from sortal.core.errors import needing_extra

with needing_extra("forensics", "Reading content credentials"):
    import c2pa

_MOST_TAGS, _MOST_CHARACTERS = 150, 400
_GENERATOR_KEYS = {"parameters", "prompt", "workflow", "invokeai_metadata", "sd-metadata", "dream"}
_GENERATOR_WORDS = re.compile(
    r"trainedAlgorithmicMedia|stable.?diffusion|midjourney|dall[-·]e|novelai|adobe firefly|"
    r"comfyui|made with google ai|steps: \d+, sampler",
    re.IGNORECASE,
)
_XMP_FIELDS = re.compile(
    r"\w+:(CreatorTool|DigitalSourceType|softwareAgent|Credit|ModifyDate)(?:=[\"']|>)([^\"'<]+)"
)
# A file can name an address to ask, which would tell its maker who examines it.
_OFFLINE = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "core": {"allowed_network_hosts": [], "decode_identity_assertions": False},
}


def read_metadata(header: Image.Image | None) -> dict[str, str]:
    """EXIF, text chunks, and the XMP fields that name software or a source."""
    if header is None:
        return {}
    found: dict[Any, Any] = {}
    with suppress(Exception):  # Broken EXIF is common, and no reason to lose the picture.
        exif = header.getexif()
        for tags, names in (
            (exif, ExifTags.TAGS),
            (exif.get_ifd(ExifTags.IFD.Exif), ExifTags.TAGS),
            (exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPSTAGS),
        ):
            found |= {names[tag]: value for tag, value in tags.items() if tag in names}
    found |= {k: v for k, v in header.info.items() if isinstance(v, str) or k == "comment"}
    for name in ("comment", "UserComment"):
        if isinstance(found.get(name), bytes):  # Zeros fill out UTF-16 and the charset's name.
            found[name] = found[name].replace(b"\0", b"").decode(errors="replace")
    found.pop("XML:com.adobe.xmp", None)
    if isinstance(xmp := header.info.get("xmp"), bytes):
        found |= {f"XMP {k}": v for k, v in _XMP_FIELDS.findall(xmp.decode(errors="replace"))}
    texts = {str(k): str(v).strip("\0 ") for k, v in found.items() if not isinstance(v, bytes)}
    return {k[:80]: _cut(v) for k, v in [pair for pair in texts.items() if pair[1]][:_MOST_TAGS]}


def _cut(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:200]} … {text[-195:]}"


def generator_tags(metadata: dict[str, str]) -> list[str]:
    """The names of the tags in which an image generator gives itself away."""
    return [
        name
        for name, text in metadata.items()
        if name.lower() in _GENERATOR_KEYS or _GENERATOR_WORDS.search(text)
    ]


def read_credentials(content: bytes) -> dict[str, str]:
    """The file's own C2PA manifest, checked against its bytes; empty if it has none."""
    try:
        with c2pa.Context.from_dict(_OFFLINE) as context:
            reader = c2pa.Reader.try_create(None, io.BytesIO(content), context=context)
            if reader is None:
                return {}
            with reader:
                store = json.loads(reader.json())
    except c2pa.C2paError as error:
        if "remote" in str(error).lower():
            return {"state": "Elsewhere", "problems": "they are kept online, and were not fetched"}
        return {"state": "Invalid", "problems": _cut(str(error))} if b"c2pa" in content else {}
    manifest = store.get("manifests", {}).get(store.get("active_manifest"), {})
    actions = [
        action
        for assertion in manifest.get("assertions", [])
        if assertion.get("label", "").startswith("c2pa.actions")
        for action in assertion["data"].get("actions", [])
    ]
    sources = re.findall(r"digitalsourcetype/(\w+)", json.dumps(store))
    signature = manifest.get("signature_info", {})
    said = {
        "state": [store.get("validation_state")],
        "problems": [one.get("code") for one in store.get("validation_status", [])],
        "signed by": [signature.get("issuer"), signature.get("common_name")],
        "signed at": [signature.get("time")],
        "made with": [one.get("name") for one in manifest.get("claim_generator_info", [])],
        "actions": [action.get("action") for action in actions],
        "source": sources,
    }
    joined = {k: ", ".join(dict.fromkeys(map(str, filter(None, v)))) for k, v in said.items()}
    return {name: _cut(text) for name, text in joined.items() if text}
