"""GStreamer's RTSP server, for the system's Python: `rtsp_server.py LOGIN PATH=PIPELINE…`. Prints its port."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

Gst.init(None)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")

token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "viewer")
auth = GstRtspServer.RTSPAuth()
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
auth.add_digest(*sys.argv[1].split(":", 1), token)
server.set_auth(auth)
permissions = GstRtspServer.RTSPPermissions()
for permission in "access", "construct":
    permissions.add_permission_for_role("viewer", f"media.factory.{permission}", True)

for mount in sys.argv[2:]:
    path, pipeline = mount.split("=", 1)
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(f"( {pipeline} )")
    factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)  # so it opens no UDP or multicast socket
    factory.set_permissions(permissions)
    server.get_mount_points().add_factory(path, factory)

server.attach(None)
print(server.get_bound_port(), flush=True)
loop = GLib.MainLoop()
GLib.io_add_watch(0, GLib.PRIORITY_DEFAULT, GLib.IO_HUP, lambda *_: loop.quit())  # never outlive the test
loop.run()
