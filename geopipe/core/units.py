"""Units that exist only where input is read and output is written."""

M2_PER_HA = 10_000.0
M_PER_FT = 0.3048
M2_PER_FT2 = M_PER_FT**2
HA_PER_ACRE = 0.40468564224
KG_PER_LB = 0.45359237
L_PER_US_GALLON = 3.785411784

TON_KG = {"metric": 1000.0, "us": 2000 * KG_PER_LB}

AMOUNT_UNITS = {
    "kg": 1.0,
    "t": TON_KG["metric"],
    "L": 1.0,
    "lb": KG_PER_LB,
    "ton": TON_KG["us"],
    "gal": L_PER_US_GALLON,
    "seeds": 1.0,
}
"""kg, L or seeds in one of each unit."""

RATE_UNITS = {
    **{f"{name}/ha": AMOUNT_UNITS[name] for name in ("kg", "t", "L", "seeds")},
    **{f"{name}/ac": AMOUNT_UNITS[name] / HA_PER_ACRE for name in ("lb", "ton", "gal", "seeds")},
    "seeds/m2": M2_PER_HA,
}
"""kg, L or seeds a hectare in one of each unit."""


def describe_length(metres: float) -> str:
    if metres < 0.0995:
        return f"{metres * 1000:.3g} mm"
    return f"{metres * 100:.3g} cm" if metres < 1 else f"{metres:.3g} m"
