import attrs
import pytest

from nextview import DriverContext, Request, Rig, Viewpoint, wrap_deg
from nextview.calibrating import shutter
from nextview.pipeline import loop
from nextview.rig import Calibration
from nextview_drivers.sim import Sim, SimSettings
from support.moving import Scripted

TABLE = {"speed_deg_s": 180, "acceleration_deg_s2": 720, "fps": 30, "real_time": False, "view_s": 0}
SCENE = {"objects": "look-alikes", "occluders": 0, "shadows": False}


class Webcam:
    """The simulator's camera as a real one, whose frames have the time of their arrival."""

    has_depth = False

    def __init__(self, sim):
        self._sim, self.now_s, self.open, self.close = sim, sim.now_s, sim.open, sim.close
        self.angles_deg, self._count = [], 0

    async def capture(self, viewpoint, after_s):
        self._count += 1  # so that two frames from one place differ in their noise
        frame = await self._sim.capture(Viewpoint(0, self._sim.motor.leg.to_deg + self._count % 2 / 100), after_s)
        self.angles_deg.append(self._sim.motor.leg.angle_at(frame.time_s))
        return attrs.evolve(frame, time_s=self.now_s(), exposure_s=None)


class Table(Sim):
    @property
    def motion(self):
        return self._table


async def measured(**camera):
    sim = Table(SimSettings(**TABLE | SCENE | camera), DriverContext("sim"))
    async with Rig("bench", Webcam(sim), sim) as rig:

        async def still_at(turn_deg):
            return await rig.capture(await rig.move(Viewpoint(0, turn_deg % 360)))

        await rig.begin()
        return sim, *await shutter.measure(rig, still_at, 0, 0.3)


async def test_calibrate_finds_the_delay_blur_and_readout_and_runs_then_have_true_angles(tmp_path):
    sim, found, _ = await measured(delay_s=0.08, exposure_s=0.012, readout_s=0.02, width=480, height=480)
    assert found.delay_s == pytest.approx(0.08 + 0.016, abs=0.004) and found.jitter_s < 0.003
    assert (found.exposure_s, found.readout_s) == (pytest.approx(0.012, abs=0.004), pytest.approx(0.02, abs=0.008))
    Calibration(shutter=found).save(tmp_path)
    async with Rig("bench", Webcam(sim), sim, calibration=Calibration.load(tmp_path)) as rig:
        script = Scripted(100, 20)
        await loop.run(rig, script, Request())
        assert 90 < abs(script.views[-1].speed_deg_s) < 180
        assert abs(wrap_deg(script.views[-1].angle_deg - rig.camera.angles_deg[-1])) < 1


async def test_a_dim_camera_is_found_to_blur_too_much():
    sim, found, _ = await measured(exposure_s=0.05, width=160, height=120)
    assert found is None or found.allows(sim.motion) is None
