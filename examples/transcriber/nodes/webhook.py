"""Posts each sentence to an HTTP endpoint, as JSON."""

from dataclasses import dataclass

import httpx

from tatolab.stream import Context, node


@dataclass
class WebhookConfig:
    url: str
    timeout_seconds: float = 10.0


# While one call awaits its answer the next ones start, so a slow answer holds up no other sentence.
@node(concurrency=4, description="Posts each sentence to a URL")
class Webhook:
    def __init__(self, config: WebhookConfig) -> None:
        self.config = config

    @node.input(delivery_profile="ordered", capacity=256)
    def sentences(self) -> None: ...

    async def setup(self, ctx: Context) -> None:
        self.client = httpx.AsyncClient(timeout=self.config.timeout_seconds)

    async def process(self, ctx: Context) -> None:
        if (sentence := ctx.inputs.read("sentences")) is not None:
            response = await self.client.post(self.config.url, json=sentence)
            response.raise_for_status()  # the runtime logs and counts the failure, and the node goes on

    async def teardown(self, ctx: Context) -> None:
        await self.client.aclose()
