"""Writing explanations to a folder."""

from pathlib import Path
from typing import Any

from sortal.core.api.prediction import load
from sortal.core.files import PathLike, display_name, make_output_folder, save_beside_others
from sortal.core.model.explanations import Explanation, encode, heat_image
from sortal.core.model.model import Model
from sortal.core.workers import progress


def explain(
    model: Model | PathLike, inputs: Any, *, out: PathLike, label: str | None = None
) -> list[dict[str, Any]]:
    """Save each input under its heat map as STEM.png, and the map alone as STEM.heatmap.png.

    Gives each answer in its JSON form, with the first file's path as `explanation`.
    """
    loaded, folder = load(model), Path(out).expanduser()
    # Listed first, or pictures saved inside an input folder would be explained in turn.
    examples = list(loaded.card.input.examples(inputs))
    explanations = loaded.explanations(examples, label)
    make_output_folder(folder)
    return [_save(one, folder) for one in progress(explanations, "Explaining", len(examples))]


def _save(explanation: Explanation, folder: Path) -> dict[str, Any]:
    answer = explanation.prediction.to_dict() | {"explanation": None}
    if explanation.heat is not None:
        file, _, row = Path(explanation.prediction.path).name.partition(":")
        details = explanation.prediction.details
        place = [row, *[str(details[key]) for key in details if not key.startswith("cover_")][:2]]
        stem = "-".join(filter(None, [Path(file).stem, *place]))
        overlay = explanation.overlay()
        saved = save_beside_others(encode(overlay, "PNG"), folder, f"{stem}.png")
        grey = encode(heat_image(explanation.heat, overlay.size), "PNG")
        save_beside_others(grey, folder, f"{saved.stem}.heatmap.png")
        answer["explanation"] = display_name(saved)
    return answer
