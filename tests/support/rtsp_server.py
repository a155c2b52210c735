"""GStreamer's RTSP server on loopback, under the system's Python. It encodes standard input's frames as H.264."""

import struct
import sys
import threading

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

port, user, password, width, height = sys.argv[1:]
sources = []


def feed():
    """Each frame comes after the time of its exposure, which becomes its time in the stream."""
    first_s = {}
    while header := sys.stdin.buffer.read(8):
        [time_s], pixels = struct.unpack("d", header), sys.stdin.buffer.read(int(width) * int(height) * 3)
        for source in sources[-1:]:
            buffer = Gst.Buffer.new_wrapped(pixels)
            buffer.pts = round((time_s - first_s.setdefault(source, time_s)) * Gst.SECOND)
            source.emit("push-buffer", buffer)


Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f"appsrc name=camera is-live=true format=time caps=video/x-raw,format=RGB,width={width},height={height},"
    "framerate=25/1 ! videoconvert ! video/x-raw,format=I420 "
    "! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=10 threads=1 ! rtph264pay name=pay0"
)
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)  # UDP would listen on every interface
factory.connect("media-configure", lambda _, media: sources.append(media.get_element().get_by_name("camera")))
role = "viewer, media.factory.access=(boolean)true, media.factory.construct=(boolean)true"
factory.add_role_from_structure(Gst.Structure.new_from_string(role))
token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
token.set_string("media.factory.role", "viewer")
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
auth.add_digest(user, password, token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/stream", factory)
server.attach(None)
threading.Thread(target=feed, daemon=True).start()
GLib.MainLoop().run()
