"""Which objects of the data sets the photo default is fitted on."""

import re


def fitted_on(note):
    """Whether an object, or a recording with this note in its truth, is in the half that is used for fitting."""
    name = note.split(",")[0]
    fitted = ("a_toy_airplane", "bleach_cleanser", "foam_brick", "master_chef_can", "power_drill", "apple", "softball")
    return (
        int(name[3:]) % 4 == 0 if name.startswith("obj") else name in fitted or bool(re.match(r"(apple|cow)\d", name))
    )
