"""The PSS/E dynamic models that wam reads: their values in PSS/E's order, under ANDES's names.

ANDES's own table has the values of ESAC1A, ESST1A, AC8B and IEEET3 in the wrong order, and loads several
models as simpler ones with default values.
"""

from typing import NamedTuple


class Role(NamedTuple):
    """A part of a unit. A unit has at most one of each."""

    name: str
    parent: str | None
    """The part that it acts on."""
    link: str
    """The parameter that holds the parent's idx."""


MACHINE = Role("machine", None, "gen")
CONVERTER = Role("converter", None, "gen")
EXCITER = Role("exciter", "machine", "syn")
GOVERNOR = Role("governor", "machine", "syn")
STABILISER = Role("stabiliser", "exciter", "avr")
COMPENSATOR = Role("compensator", "exciter", "avr")
ELECTRICAL = Role("electrical control", "converter", "reg")
PLANT = Role("plant control", "electrical control", "ree")
DRIVE_TRAIN = Role("drive train", "electrical control", "ree")
AERODYNAMICS = Role("aerodynamic model", "drive train", "rego")
PITCH = Role("pitch control", "aerodynamic model", "rea")
TORQUE = Role("torque control", "pitch control", "rep")

_SATURATION = "E1 SE1 E2 SE2"
_DC = f"TR KA TA TB TC VRMAX VRMIN KE TE {{}} TF1 - {_SATURATION}"
_DIP = "Vdip Vup Trv dbd1 dbd2 Kqv Iqh1 Iql1 Vref0"
_LOOPS = "Tp QMax QMin VMAX VMIN Kqp Kqi Kvp Kvi"
_ORDER = "Tiq dPmax dPmin PMAX PMIN Imax Tpord"

MODELS: dict[str, tuple[Role, str]] = {
    # A dash stands for a value that PSS/E itself does not use. Parents come before what acts on them.
    "GENCLS": (MACHINE, "H D"),
    "GENROU": (MACHINE, "Td10 Td20 Tq10 Tq20 H D xd xq xd1 xq1 xd2 xl S10 S12"),
    "GENSAL": (MACHINE, "Td10 Td20 Tq20 H D xd xq xd1 xd2 xl S10 S12"),
    "AC8B": (
        EXCITER,
        f"TR kP kI kD Td VPMAX VPMIN KA TA VRMAX VRMIN KC KD KE TE VFEMAX VEMIN {_SATURATION}",
    ),
    "ESAC1A": (EXCITER, f"TR TB TC KA TA VAMAX VAMIN TE KF TF KC KD KE {_SATURATION} VRMAX VRMIN"),
    "ESDC1A": (EXCITER, _DC.format("KF")),
    "ESDC2A": (EXCITER, _DC.format("KF")),
    "ESST1A": (
        EXCITER,
        "UELc VOSc TR VIMAX VIMIN TC TB TC1 TB1 KA TA VAMAX VAMIN VRMAX VRMIN KC KF TF KLR ILR",
    ),
    "ESST3A": (
        EXCITER,
        "TR VIMAX VIMIN KM TC TB KA TA VRMAX VRMIN KG KP KI VBMAX KC XL VGMAX THETAP TM VMMAX VMMIN",
    ),
    "ESST4B": (EXCITER, "TR KPR KIR VRMAX VRMIN TA KPM KIM VMMAX VMMIN KG KP KI VBMAX KC XL THETAP"),
    "EXAC1": (EXCITER, f"TR TB TC KA TA VRMAX VRMIN TE KF TF KC KD KE {_SATURATION}"),
    "EXAC2": (
        EXCITER,
        f"TR TB TC KA TA VAMAX VAMIN KB VRMAX VRMIN TE KL KH KF TF KC KD KE VLR {_SATURATION}",
    ),
    "EXAC4": (EXCITER, "TR VIMAX VIMIN TC TB KA TA VRMAX VRMIN KC"),
    "EXDC2": (EXCITER, _DC.format("KF1")),
    "EXST1": (EXCITER, "TR VIMAX VIMIN TC TB KA TA VRMAX VRMIN KC KF TF"),
    "IEEET1": (EXCITER, f"TR KA TA VRMAX VRMIN KE TE KF TF - {_SATURATION}"),
    "IEEET3": (EXCITER, "TR KA TA VRMAX VRMIN TE KF TF KP KI VBMAX KE"),
    "IEEEX1": (EXCITER, _DC.format("KF1")),
    "SCRX": (EXCITER, "TATB TB K TE EMIN EMAX - -"),
    "SEXS": (EXCITER, "TATB TB K TE EMIN EMAX"),
    "GAST": (GOVERNOR, "R T1 T2 T3 AT KT VMAX VMIN Dt"),
    "HYGOV": (GOVERNOR, "R r Tr Tf Tg VELM GMAX GMIN Tw At Dt qNL"),
    "IEEEG1": (GOVERNOR, "bus2 #id2 K T1 T2 T3 UO UC PMAX PMIN T4 K1 K2 T5 K3 K4 T6 K5 K6 T7 K7 K8"),
    "IEESGO": (GOVERNOR, "T1 T2 T3 T4 T5 T6 K1 K2 K3 PMAX PMIN"),
    "TGOV1": (GOVERNOR, "R T1 VMAX VMIN T2 T3 Dt"),
    "IEEEST": (STABILISER, "MODE busr A1 A2 A3 A4 A5 A6 T1 T2 T3 T4 T5 T6 KS LSMAX LSMIN VCU VCL"),
    "ST2CUT": (STABILISER, "MODE busr MODE2 busr2 K1 K2 T1 T2 T3 T4 T5 T6 T7 T8 T9 T10 LSMAX LSMIN VCU VCL"),
    "IEEEVC": (COMPENSATOR, "rc xc"),
    "REGCA1": (
        CONVERTER,
        "Lvplsw Tg Rrpwr Brkpt Zerox Lvpl1 Volim Lvpnt1 Lvpnt0 Iolim Tfltr Khv Iqrmax Iqrmin Accel",
    ),
    "REECA1": (
        ELECTRICAL,
        f"busr PFFLAG VFLAG QFLAG PFLAG PQFLAG {_DIP} Iqfrz Thld Thld2 {_LOOPS} Vref1 {_ORDER} "
        "Vq1 Iq1 Vq2 Iq2 Vq3 Iq3 Vq4 Iq4 Vp1 Ip1 Vp2 Ip2 Vp3 Ip3 Vp4 Ip4",
    ),
    "REECB1": (ELECTRICAL, f"busr PFFLAG VFLAG QFLAG PQFLAG {_DIP} {_LOOPS} {_ORDER}"),
    "REPCA1": (
        PLANT,
        "busr bus1 bus2 #circuit VCFlag RefFlag Fflag Tfltr Kp Ki Tft Tfv Vfrz Rc Xc Kc emax emin dbd1 dbd2 "
        "Qmax Qmin Kpg Kig Tp fdbd1 fdbd2 femax femin Pmax Pmin Tg Ddn Dup",
    ),
    "WTDTA1": (DRIVE_TRAIN, "H DAMP Htfrac Freq1 Dshaft"),
    "WTARA1": (AERODYNAMICS, "Ka theta0"),
    "WTPTA1": (PITCH, "Kiw Kpw Kic Kpc Kcc Tp thmax thmin dthmax dthmin"),
    "WTTQA1": (TORQUE, "Tflag Kpp Kip Tp Twref Temax Temin p1 sp1 p2 sp2 p3 sp3 p4 sp4 Tn"),
}
"""A name that starts with # is text."""

STAND_INS = {
    "GENSAL": ("GENROU", "with no transient on the q axis, and saturation on both axes"),
    "SCRX": ("SEXS", "fed at constant voltage and able to carry negative field current"),
}
"""The model that is loaded in another's place, and how it differs."""
