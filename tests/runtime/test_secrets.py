"""Secrets show nowhere, in any form in which a program prints one, and nothing else is hidden."""

import json


def log_of(project):
    return "".join(file.read_text() for file in project.glob(".streamlib/logs/*"))


def test_secrets_show_nowhere(desk):
    nodes = """
        @node(interval_ms=20)
        class Leaky:
            def __init__(self, config): ...

            def process(self, ctx):
                print(ctx.config, ctx.config["secret"])
                log.info("calling " + ctx.config["api_token"], config=ctx.config)
                print("see http://ann:elsewhere9@host/ and http://host:8080/a@b")
                raise ValueError(ctx.config["url"])
    """
    config = {
        "url": "rtsp://admin:p@ss/word1@camera.local:554/live",
        "snapshot": "http://camera.local/shot?user=admin&pwd=query77&channel=1",
        "api_token": "tok-123456",
        "db": {"Passwords": ["nested55"], "port": 5432},
        "odd": "rtsp://admin:1234/my slash@camera.local",
        "secret": "back\\slash\nline-two",
    }
    run = desk.launch("leaky", f"b.add(Leaky, config={config})", nodes)
    desk.wait_logged("leaky", "ValueError")
    desk.wait_logged("leaky", "see http://ann:***@host/ and http://host:8080/a@b")
    (node,) = desk.graph("leaky")["nodes"]
    assert node["config"] == {
        "url": "rtsp://admin:***@camera.local:554/live",
        "snapshot": "http://camera.local/shot?user=admin&pwd=***&channel=1",
        "api_token": "***",
        "db": {"Passwords": ["***"], "port": 5432},
        "odd": "rtsp://admin:***@camera.local",
        "secret": "***",
    }
    shown = json.dumps(node) + run.transcript.read_text() + log_of(run.project)
    assert not [
        secret
        for secret in ("word1", "query77", "tok-123456", "nested55", "elsewhere9", "slash", "line-two")
        if secret in shown
    ]


def test_each_printed_form_is_hidden(desk):
    nodes = """
        import base64, json
        from urllib.parse import quote, quote_plus, unquote, urlsplit

        @node(interval_ms=1)
        class Printer:
            def __init__(self, config): ...

            def process(self, ctx):
                token = ctx.config["accessToken"]
                for form in repr(token), json.dumps(token), token.encode(), quote(token), quote_plus(token):
                    print("form", form)
                print("form", ascii(token))
                print("form", repr(json.dumps(token)))
                print("form", ctx.config["snapshot"].split("=")[1].split("&")[0])
                print("form", base64.b64encode(token.encode()).decode())
                print("form", unquote(urlsplit(ctx.config["url"]).password))
                print("form", ctx.config["pin_password"])
                log.info("as a key", **{token: 1}, number=ctx.config["pin_password"])
                for start in range(16384 - len(token), 16385):
                    print("." * start + token)
                ctx.finish()
    """
    config = {"accessToken": "zqx 'é\\ jvw", "url": "rtsp://ann:zqx%40jvw@camera.local/", "pin_password": 80417263}
    config["snapshot"] = "http://camera.local:8080/shot?password=jvw-zqx&mail=ann@home"
    done = desk.run_to_end("forms", f"b.add(Printer, config={config})", nodes)
    forms = [record["message"] for record in done.records if record["message"].startswith("form ")]
    assert [form.strip("form b'\"") for form in forms] == ["***"] * 11
    shown = done.stdout + done.stderr + log_of(done.project)
    assert "as a key" in shown and not [part for part in ("zqx", "jvw", "80417263") if part in shown]


def test_only_secrets_are_hidden(desk):
    plain = {"tokenizer": "bert-base", "max_tokens": "1000", "eos_token": "</end>", "token_file": "/run/token"}
    plain |= {"max_new_tokens": 1000, "tokens_per_second": 1000, "secretary": "bert-base", "key_frames": 1000}
    keys = "api_key hf_token n8n_token output_token image_upload_token tokens_per_camera dbPassWord secretaccesskey"
    hidden = dict.fromkeys([*keys.split(), "tokenvalue", "Authorization"], "t-123456") | {"clientSecret": 12345678}
    nodes = """
        @node(interval_ms=50)
        class Model(Ticker):
            def setup(self, ctx):
                log.info("bert-base took 1000 ms")
    """
    desk.launch("model", f"b.add(Model, config={plain | hidden})", nodes)
    desk.wait_logged("model", "bert-base took 1000 ms")
    assert desk.graph("model")["nodes"][0]["config"] == plain | dict.fromkeys(hidden, "***")


def test_a_command_does_not_repeat_a_password_that_it_was_given(desk):
    said = desk.call("tap", "rtsp://ann:zqx/jvw@camera.local/live", status=None).stderr
    assert "ann:***@camera.local" in said and "jvw" not in said
