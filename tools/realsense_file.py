"""Makes a D435i recording with the real SDK's software device: colour, depth and both IMU streams."""

import math
import time
from pathlib import Path

import numpy as np
import pyrealsense2 as rs

FOCAL_SHARE = 0.95  # of the width
BASELINE_M = 0.015
IMU_RATE_HZ = 200


def _video_stream(kind: object, uid: int, pixel_format: object, shape: tuple[int, ...]) -> object:
    lens, stream = rs.intrinsics(), rs.video_stream()
    lens.height, lens.width = stream.height, stream.width = shape[:2]
    lens.fx = lens.fy = FOCAL_SHARE * lens.width
    lens.ppx, lens.ppy, lens.model = lens.width / 2, lens.height / 2, rs.distortion.brown_conrady
    stream.type, stream.uid, stream.fmt, stream.fps, stream.intrinsics = kind, uid, pixel_format, 30, lens
    stream.bpp = 3 if len(shape) == 3 else 2
    return stream


def _motion_stream(kind: object, uid: int) -> object:
    stream = rs.motion_stream()
    stream.type, stream.uid, stream.fmt, stream.fps = kind, uid, rs.format.motion_xyz32f, IMU_RATE_HZ
    return stream


def write_realsense_file(
    path: Path, colour_bgr: list[np.ndarray], depth: np.ndarray, depth_unit_m: float = 0.001, slowness: float = 1
) -> None:
    """`path` must end in .db3. The gyroscope's x counts its samples."""
    device = rs.software_device()
    depth_sensor, colour_sensor, motion_sensor = (device.add_sensor(name) for name in ("Depth", "Color", "Motion"))
    depth_profile = depth_sensor.add_video_stream(_video_stream(rs.stream.depth, 0, rs.format.z16, depth.shape), True)
    colour_profile = colour_sensor.add_video_stream(
        _video_stream(rs.stream.color, 1, rs.format.bgr8, colour_bgr[0].shape), True
    )
    motion_profiles = [
        motion_sensor.add_motion_stream(_motion_stream(kind, uid), True)
        for uid, kind in enumerate((rs.stream.gyro, rs.stream.accel), 2)
    ]
    depth_sensor.add_read_only_option(rs.option.depth_units, depth_unit_m)
    pose = rs.extrinsics()
    pose.rotation, pose.translation = np.eye(3).ravel().tolist(), [BASELINE_M, 0, 0]
    for profile in (colour_profile, *motion_profiles):
        depth_profile.register_extrinsics_to(profile, pose)
    recorder = rs.recorder(str(path), device)
    sensors = {depth_sensor: [depth_profile], colour_sensor: [colour_profile], motion_sensor: motion_profiles}
    for sensor, profiles in sensors.items():
        sensor.open(profiles)
        sensor.start(lambda _: None)
    start_s = time.monotonic()
    for sample in range(math.ceil(len(colour_bgr) * IMU_RATE_HZ / 30)):
        # The file keeps the pace at which it was fed.
        time.sleep(max(start_s + slowness * sample / IMU_RATE_HZ - time.monotonic(), 0))
        for profile in motion_profiles:
            motion, vector = rs.software_motion_frame(), rs.vector()
            vector.x, vector.y, vector.z = sample, -9.8, 0
            motion.data, motion.frame_number, motion.timestamp = vector, sample + 1, 1000 + 1000 * sample / IMU_RATE_HZ
            motion.domain, motion.profile = rs.timestamp_domain.hardware_clock, profile.as_motion_stream_profile()
            motion_sensor.on_motion_frame(motion)
        if (index := sample * 30 // IMU_RATE_HZ) != (sample - 1) * 30 // IMU_RATE_HZ:
            for sensor, pixels in ((depth_sensor, depth), (colour_sensor, colour_bgr[index])):
                frame = rs.software_video_frame()
                frame.bpp, frame.stride = pixels.strides[1], pixels.strides[0]
                frame.pixels, frame.frame_number, frame.timestamp = pixels, index + 1, 1000 + 1000 * index / 30
                frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, depth_unit_m
                frame.profile = sensors[sensor][0].as_video_stream_profile()
                sensor.on_video_frame(frame)
    for sensor in sensors:
        sensor.stop()
        sensor.close()
    del recorder
