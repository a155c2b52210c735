"""Fast Point Feature Histograms (Rusu, 2009) at keypoints spread evenly over a region's cloud."""

import attrs
import numpy as np

from nextview import Context, Floats32, NextviewError, Sighting, geometry, setting

_BINS = 33


@attrs.frozen(eq=False)
class PointFeatures:
    """Local features of a cloud."""

    points_m: Floats32  # (N, 3) in the world
    descriptors: Floats32  # (N, D)


@attrs.frozen
class FpfhSettings:
    cloud_m: float = setting(0.01, doc="The cloud is first thinned to this spacing.", low=0.001)
    keypoints_m: float = setting(0.02, doc="The spacing of keypoints.", low=0.001)
    normals_m: float = setting(0.04, doc="The radius for normals.", low=0.002)
    features_m: float = setting(0.063, doc="The radius for histograms.", low=0.002)


class Fpfh:
    gives = PointFeatures

    def __init__(self, settings: FpfhSettings, context: Context) -> None:
        try:
            import open3d  # noqa: F401
        except (ImportError, OSError) as error:
            raise NextviewError(
                f"FPFH needs Open3D ({error}); install it with: pip install 'nextview[depth]' "
                "(on Debian also: apt install libusb-1.0-0 libegl1 libgl1)"
            ) from None
        self._settings = settings

    def extract(self, sighting: Sighting) -> PointFeatures:
        import open3d

        settings, seen, camera = self._settings, sighting.region.points_m, sighting.viewpoint.world_from_camera
        if seen is None or len(seen) < 3:
            return PointFeatures(np.zeros((0, 3), np.float32), np.zeros((0, _BINS), np.float32))
        points = geometry.means(geometry.voxels(seen, settings.cloud_m), seen)
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamRadius(settings.normals_m))
        cloud.orient_normals_towards_camera_location(np.zeros(3) if camera is None else camera[:3, 3].copy())
        radius = open3d.geometry.KDTreeSearchParamRadius(settings.features_m)
        keys = np.sort(np.unique(geometry.voxels(points, settings.keypoints_m), return_index=True)[1])
        descriptors = open3d.pipelines.registration.compute_fpfh_feature(cloud, radius, keys.tolist()).data.T
        # The paper's pass-through filter, for badly conditioned features.
        sound = np.isfinite(descriptors).all(1) & descriptors.any(1)
        return PointFeatures(points[keys][sound].astype(np.float32), descriptors[sound].astype(np.float32))
