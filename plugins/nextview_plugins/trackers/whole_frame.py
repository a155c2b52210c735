from nextview import Context, Frame, NoSettings, Region, State, Viewpoint


class WholeFrame:
    """A turntable holds one object, so every frame is a sighting of track 0."""

    def __init__(self, settings: NoSettings, context: Context) -> None:
        pass

    def locate(self, frame: Frame, viewpoint: Viewpoint, state: State) -> list[Region]:
        return [Region(0)]
