"""The system's Chromium, headless, driven by Playwright. Starting it is what costs, so a file's tests share one."""

import contextlib
import os
import shutil
import tempfile
from unittest import mock

from playwright.sync_api import expect, sync_playwright

from .desk import PATIENCE

# This list takes the place of Playwright's own.
UNWANTED_FEATURES = [
    # These reach for the network.
    *("AimEnabled", "AutofillServerCommunication", "DialMediaRouteProvider", "MediaRouter", "OptimizationHints"),
    *("HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "NetworkTimeServiceQuerying", "PreconnectToSearch"),
    *("Translate", "WebRtcHideLocalIpsWithMdns"),
    # These start a renderer that no test uses.
    *("InitialWebUI", "SpareRendererForSitePerProcess", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"),
    *("WebUIOmniboxPopup", "WebUIReloadButton"),
    # These get in the way of a driver.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
]
FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-domain-reliability"),
    *("--disable-breakpad", "--disable-quic", "--disable-sync", "--no-first-run", "--no-pings", "--no-proxy-server"),
    *("--disable-gpu", "--disable-software-rasterizer", "--disable-smooth-scrolling"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    f"--disable-features={','.join(UNWANTED_FEATURES)}",
]


class Browser:
    def __init__(self, context):
        self.context = context

    @contextlib.contextmanager
    def page(self, url=None, *, width=1280, height=800, color_scheme="light"):
        """A new tab. Its `.errors` collects uncaught exceptions and the console's errors, failed requests included."""
        page = self.context.new_page()
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: page.errors.append(message.text) if message.type == "error" else None)
        try:
            page.set_viewport_size({"width": width, "height": height})
            page.emulate_media(color_scheme=color_scheme)
            if url:
                page.goto(url)
            yield page
        finally:
            page.close()


@contextlib.contextmanager
def chromium():
    """Yields a `Browser`, whose tabs share one empty profile. A thread can have one at a time."""
    program = shutil.which("chromium")
    assert program, "no chromium on PATH: install the [test] section of packages.txt"
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="chromium", ignore_cleanup_errors=True))
        # The driver takes this process's environment, and hands it on to the browser.
        with mock.patch.dict(os.environ, XDG_CONFIG_HOME=home, XDG_CACHE_HOME=home):
            for name in "LD_PRELOAD", "DISPLAY", "WAYLAND_DISPLAY":
                os.environ.pop(name, None)
            playwright = stack.enter_context(sync_playwright())
        context = playwright.chromium.launch_persistent_context(
            f"{home}/profile", executable_path=program, args=FLAGS, reduced_motion="reduce", timeout=PATIENCE * 2000
        )
        stack.callback(context.close)
        context.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        yield Browser(context)
