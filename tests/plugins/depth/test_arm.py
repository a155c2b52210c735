"""The tabletop search through the daemon, with an arm that answers over MQTT."""

import json

import numpy as np

import nextview
from nextview import geometry
from nextview_drivers.sim import SimSettings
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.table_settings import TableSettings
from support.bench import serving
from support.brokers import Client, Mosquitto
from support.cans import write_config


def test_the_search_goes_round_the_viewpoints_that_an_arm_refuses(tmp_path):
    table, goals = {"objects": 2, "width": 320}, []
    camera = {"scene": "table", "count": 2, "strangers": 0, "real_time": False}
    world = Table(SimSettings(**camera, table=TableSettings(**table)))
    library = nextview.teach(tmp_path / "library", *world.lessons()).library

    def move(_, __, message):
        goals.append(json.loads(message.payload))
        client.send("positioner/reply", {"id": goals[-1]["id"], "result": "refused" if len(goals) % 2 else "reached"})

    with Mosquitto(tmp_path) as broker, Client(broker.port) as client:
        client.paho.message_callback_add("nextview/bench/positioner/move", move)
        config = write_config(
            tmp_path / "rig.toml",
            library="library",
            camera=camera | {"driver": "sim"},
            mqtt={"url": broker.url},
            positioner={"driver": "mqtt", "settle_s": 0},
            **{"camera.table": table, "positioner.arm": {}},
        )
        with serving(config):
            client.online()
            decisions = client.run()["decisions"]
    assert len(goals) >= 2 * len(decisions[0]["views"]) >= 4
    assert len({json.dumps(goal["world_from_camera"]) for goal in goals}) == len(goals)
    for truth in world.episode(0).truth():
        shape = geometry.Shape.of(library, library.entries[library.names.index(truth["object"])])
        poses = [np.array(each["pose"]) for each in decisions if each["object"] == truth["object"]]
        assert min(shape.error(pose, np.array(truth["pose"]))[0] for pose in poses) < 0.015
