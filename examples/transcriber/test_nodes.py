"""These run with stand_in/transformers.py in place of the model, and with tones in place of speech."""

import asyncio
import json
from functools import partial

import httpx
import numpy as np
import pytest
from nodes.segmenter import RATE, Segmenter
from nodes.webhook import Webhook
from nodes.whisper import Whisper

from tatolab.stream import AudioBlock
from tatolab.stream.testing import NodeHarness

SECOND = 1_000_000_000


def tone(seconds, hertz=400, level=0.3):
    return (level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.float32)


def pause(seconds):
    return tone(seconds, level=0)


def audio(*parts, start_s=0):
    return AudioBlock(np.concatenate(parts)[:, None], RATE, start_s * SECOND).to_bag()


def spans(segmenter):
    return [(bag["start_s"], bag["end_s"]) for bag in segmenter.sent("speech")]


def test_pauses_end_sentences_and_so_does_the_end():
    with NodeHarness(Segmenter) as segmenter:
        breath, click = pause(0.2), tone(0.04)
        segmenter.send("audio", audio(pause(1), tone(0.4), breath, tone(0.4), pause(1), click, pause(1.96), tone(1)))
        segmenter.step()
        assert spans(segmenter) == [(0.7, 2.6)]
    assert spans(segmenter) == [(0.7, 2.6), (4.7, 6)]
    assert [bag.timestamp_ns / SECOND for bag in segmenter.sent("speech")] == [0.7, 4.7]


def test_speech_with_no_pause_is_cut_to_fit_the_model():
    with NodeHarness(Segmenter) as segmenter:
        segmenter.send("audio", audio(tone(40)))
    assert spans(segmenter) == [(0, 28), (28, 40)]


def test_a_lower_threshold_hears_a_softer_voice():
    with NodeHarness(Segmenter) as segmenter:
        segmenter.send("audio", audio(tone(1, level=0.005), pause(1)))
        segmenter.step()
        segmenter.set(threshold_db=-60)
        segmenter.send("audio", audio(tone(1, level=0.005), start_s=2))
    assert spans(segmenter) == [(1.7, 3)]


def test_only_speech_with_words_gives_a_sentence():
    with NodeHarness(Whisper) as whisper:
        whisper.send("speech", audio(pause(1)) | {"start_s": 0, "end_s": 1})
        whisper.send("speech", audio(tone(1, 700)) | {"start_s": 2, "end_s": 3})
    assert whisper.sent("sentences") == [{"text": "700 Hz", "start_s": 2, "end_s": 3}]


def serve(monkeypatch, answer):
    monkeypatch.setattr(httpx, "AsyncClient", partial(httpx.AsyncClient, transport=httpx.MockTransport(answer)))
    return {"url": "http://127.0.0.1/sentences"}


def test_a_slow_answer_holds_up_no_other_sentence(monkeypatch):
    answered, second_came = [], asyncio.Event()

    async def answer(request):
        text = json.loads(request.content)["text"]
        if text == "first":
            await asyncio.wait_for(second_came.wait(), 30)
        second_came.set()
        answered.append(text)
        return httpx.Response(204)

    with NodeHarness(Webhook, serve(monkeypatch, answer)) as webhook:
        webhook.send("sentences", {"text": "first"})
        webhook.send("sentences", {"text": "second"})
    assert answered == ["second", "first"]


def test_a_refused_sentence_is_an_error(monkeypatch):
    with NodeHarness(Webhook, serve(monkeypatch, lambda request: httpx.Response(503))) as webhook:
        webhook.send("sentences", {"text": "hello"})
        with pytest.raises(httpx.HTTPStatusError, match="503"):
            webhook.step()
