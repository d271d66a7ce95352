"""Converting between the units that headers give their signals."""

_VOLTS = {
    **dict.fromkeys(("v", "volt", "volts"), 1.0),
    **dict.fromkeys(("mv", "millivolt", "millivolts"), 1e-3),
    **dict.fromkeys(
        ("uv", "\u03bcv", "microvolt", "microvolts"), 1e-6
    ),  # Both micro signs fold so.
    **dict.fromkeys(("nv", "nanovolt", "nanovolts"), 1e-9),
}
_PASCALS = {"pa": 1.0, "hpa": 100.0, "kpa": 1000.0, "mmhg": 133.322, "cmh2o": 98.0665}


def factor(given: str, wanted: str) -> float | None:
    """What to multiply values in one unit by, to have them in the other; None if none can."""
    given, wanted = given.casefold(), wanted.casefold()
    for sizes in (_VOLTS, _PASCALS):
        if given in sizes and wanted in sizes:
            return sizes[given] / sizes[wanted]
    return 1.0 if given == wanted else None
