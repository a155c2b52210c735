"""The likelihood `surface-fit`: cues from each fit, and a calibrated model of what they say."""
