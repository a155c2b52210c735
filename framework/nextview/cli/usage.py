"""What `nextview --help` says. It is printed without the parser, whose imports take a third of a second."""

SUMMARY = "Says what an object is and how it is turned, by choosing where to look next until it is sure."
COMMANDS = {
    "demo": "Run the daemon on a simulated rig.",
    "teach": "Add objects to a library.",
    "identify": "Say what is in recordings.",
    "inspect": "Say whether recordings show a good part, on every side.",
    "mark": "Mark what inspection is to ignore on an object, and what must be there.",
    "evaluate": "Score methods on a data set or on simulated episodes.",
    "run": "Run the daemon on a rig.",
    "monitor": "Watch every rig on a broker.",
    "library": "List or forget a library's objects.",
    "init": "Write a commented config.",
    "doctor": "Check a rig's devices, broker and library.",
    "calibrate": "Measure a rig.",
    "plugins": "List the installed plugins and methods.",
    "new-plugin": "Write a working plugin package.",
}
OPTIONS = {
    "--help": "Show this, or after a command, that command's options.",
    "--version": "Show the version.",
    "--log-json": "Write logs as JSON lines.",
    "--verbose": "Log more, and show an error's traceback.",
}


def usage() -> str:
    def table(rows: dict[str, str]) -> str:
        return "\n".join(f"  {name:<12}{text}" for name, text in rows.items())

    return (
        f"Usage: nextview COMMAND [OPTIONS]\n\n{SUMMARY}\n\nCommands:\n{table(COMMANDS)}\n\nOptions:\n{table(OPTIONS)}"
    )
