"""A peer for depth: what Open3D's global registration tutorial leads to.

The table is the largest plane, and DBSCAN splits what is above it. Every model is registered with every cluster by
RANSAC on FPFH matches and then by ICP, and the cluster takes the name of the best. Each view is answered alone.
"""

from typing import NamedTuple

import numpy as np
import open3d
from open3d.geometry import KDTreeSearchParamHybrid, PointCloud, TriangleMesh
from open3d.pipelines import registration
from open3d.utility import Vector3dVector, Vector3iVector

from nextview import geometry

SPACING_M = 0.007
FURTHEST_M = 1.6


class Described(NamedTuple):
    cloud: PointCloud
    features: registration.Feature

    @classmethod
    def of(cls, cloud):
        return cls(cloud, registration.compute_fpfh_feature(cloud, KDTreeSearchParamHybrid(6 * SPACING_M, 100)))


class Peer:
    def __init__(self, library):
        open3d.utility.random.seed(0)
        self._models = {}
        for entry in library.entries:
            surface = geometry.Surface.load(library.folder(entry) / entry.surface)
            mesh = TriangleMesh(Vector3dVector(surface.vertices), Vector3iVector(surface.faces))
            cloud = mesh.compute_vertex_normals().sample_points_uniformly(30_000).voxel_down_sample(SPACING_M)
            self._models[entry.name] = Described.of(cloud.normalize_normals())

    def identify(self, frame):
        """A name and a pose, camera from object, for each cluster."""
        for cluster in map(Described.of, _clusters(frame)):
            results = {name: _register(cluster, model) for name, model in self._models.items()}
            name = max(results, key=lambda each: results[each].fitness - results[each].inlier_rmse / SPACING_M)
            yield name, np.linalg.inv(results[name].transformation)


def _clusters(frame):
    points = geometry.back_project(frame.depth_m, frame.intrinsics)[(frame.depth_m > 0) & (frame.depth_m < FURTHEST_M)]
    table = PointCloud(Vector3dVector(points[::20])).segment_plane(0.006, 3, 500)[0]
    heights = (points @ table[:3] + table[3]) * np.sign(table[3])
    standing = PointCloud(Vector3dVector(points[heights > 0.012])).voxel_down_sample(SPACING_M)
    standing.estimate_normals(KDTreeSearchParamHybrid(3 * SPACING_M, 30))
    standing.orient_normals_towards_camera_location()
    labels = np.array(standing.cluster_dbscan(0.018, 5))
    large = np.flatnonzero(np.bincount(labels[labels >= 0]) > 50)
    return [standing.select_by_index(np.flatnonzero(labels == label)) for label in large]


def _register(cluster, model):
    reach_m = 1.5 * SPACING_M
    rough = registration.registration_ransac_based_on_feature_matching(
        cluster.cloud,
        model.cloud,
        cluster.features,
        model.features,
        mutual_filter=False,
        max_correspondence_distance=reach_m,
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(reach_m),
        ],
        criteria=registration.RANSACConvergenceCriteria(100_000, 0.999),
    )
    plane = registration.TransformationEstimationPointToPlane()
    return registration.registration_icp(cluster.cloud, model.cloud, SPACING_M, rough.transformation, plane)
