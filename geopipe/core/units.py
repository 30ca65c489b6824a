"""Units that exist only where input is read and output is written."""

M2_PER_HA = 10_000.0
M2_PER_FT2 = 0.3048**2
HA_PER_ACRE = 0.40468564224
KG_PER_LB = 0.45359237
L_PER_US_GALLON = 3.785411784

RATE_UNITS = {
    "kg/ha": 1.0,
    "L/ha": 1.0,
    "lb/ac": KG_PER_LB / HA_PER_ACRE,
    "gal/ac": L_PER_US_GALLON / HA_PER_ACRE,
}
"""kg/ha or L/ha in one of each unit."""

TON_KG = {"metric": 1000.0, "us": 2000 * KG_PER_LB}

AMOUNT_UNITS = {"kg": 1.0, "L": 1.0, "lb": KG_PER_LB, "gal": L_PER_US_GALLON}
"""kg or L in one of each unit."""


def describe_length(metres: float) -> str:
    if metres < 0.0995:
        return f"{metres * 1000:.3g} mm"
    return f"{metres * 100:.3g} cm" if metres < 1 else f"{metres:.3g} m"
