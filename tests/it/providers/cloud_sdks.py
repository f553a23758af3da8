"""Compares our request to each cloud with its vendor's SDK's, at one loopback server.

The server also plays every token and metadata service, so each way of signing in is tried by both.
botocore checks each AWS signature, and Google's library each signed assertion.
"""

import base64
import json
import os
import struct
import subprocess
import sys
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

HOME = Path.home()
# Each SDK reads some of its variables once, as it is imported.
SERVER = ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)
HOST = f"127.0.0.1:{SERVER.server_port}"
URL = f"http://{HOST}"
os.environ.update(
    GCE_METADATA_HOST=HOST,
    GCE_METADATA_IP=HOST,
    NO_GCE_CHECK="false",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_EC2_METADATA_SERVICE_ENDPOINT=URL,
    AZURE_POD_IDENTITY_AUTHORITY_HOST=URL,
    AZURE_AUTHORITY_HOST=URL,
    # Whatever is meant for another host comes here instead, and fails its case.
    HTTPS_PROXY=URL,
    HTTP_PROXY=URL,
    NO_PROXY="127.0.0.1",
)

import anthropic
import boto3
import openai
from azure.identity import ManagedIdentityCredential, get_bearer_token_provider
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google import genai
from google.auth import jwt
from google.oauth2 import credentials as google_user

# Google's library asks for the default account's token by this address.
MACHINE = "vm@example.invalid"
RSA = rsa.generate_private_key(65537, 2048)
PEM = serialization.Encoding.PEM
AUTH_HEADERS = ["authorization", "api-key", "x-api-key", "x-goog-api-key", "x-goog-user-project"]
OTHER_HEADERS = ["x-amz-security-token", "anthropic-version", "content-type", "x-team"]
OTHER_HEADERS += ["openai-organization"]
CLAUDE = [
    {
        "type": "message_start",
        "message": {"role": "assistant", "content": [], "usage": {"input_tokens": 9}},
    },
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Blue."}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
    {"type": "message_stop"},
]
OTHER_REPLIES = {
    "GenerateContent": [
        {"candidates": [{"content": {"parts": [{"text": "Blue."}]}, "finishReason": "STOP"}]}
    ],
    "responses": [
        {"type": "response.output_text.delta", "delta": "Blue."},
        {"type": "response.completed", "response": {"status": "completed", "output": []}},
    ],
    "completions": [{"choices": [{"delta": {"content": "Blue."}, "finish_reason": "stop"}]}],
}
asked = []
sign_ins = []
strays = []


def aws_keys(name):
    """The secret follows from the id, so that any request can be checked."""
    keys = {"AccessKeyId": name, "SecretAccessKey": f"secret/{name}"}
    return keys | {"SessionToken": f"token-{name}", "Expiration": "2099-01-01T00:00:00Z"}


def bedrock_frame(event):
    fields = {":message-type": "event", ":event-type": "chunk", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    message = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, kind="application/json", status=200):
        body = json.dumps(body) if isinstance(body, dict) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.send_header("metadata-flavor", "Google")
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        strays.append(self.path)
        self.reply("", status=403)

    def do_GET(self):
        if not self.path.startswith("/"):
            return self.do_CONNECT()
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = urlsplit(self.path).path
        others = (events for end, events in OTHER_REPLIES.items() if path.endswith(end))
        events = next(others, CLAUDE)
        if not body.startswith(b"{"):
            form = dict(parse_qsl(body.decode() or urlsplit(self.path).query))
            return self.sign_in(path, form)
        asked.append((self.path, {key.lower(): it for key, it in self.headers.items()}, body))
        if path.endswith("response-stream"):
            frames = b"".join(map(bedrock_frame, events))
            return self.reply(frames, "application/vnd.amazon.eventstream")
        lines = (f"event: {it.get('type', '')}\ndata: {json.dumps(it)}\n\n" for it in events)
        lines = "".join(lines).replace("event: \n", "")
        return self.reply(lines, "text/event-stream")

    do_POST = do_PUT = do_GET

    def sign_in(self, path, form):
        if "assertion" in form:
            spki = serialization.PublicFormat.SubjectPublicKeyInfo
            claims = jwt.decode(form["assertion"], RSA.public_key().public_bytes(PEM, spki))
            form["assertion"] = {key: claims[key] for key in ("iss", "aud", "scope")}
        sign_ins.append((path, form))
        token = {"access_token": "oauth-token", "expires_in": 3600, "token_type": "Bearer"}
        if form.get("Action") == "AssumeRoleWithWebIdentity":
            keys = "".join(f"<{key}>{it}</{key}>" for key, it in aws_keys("STS").items())
            result = "AssumeRoleWithWebIdentityResult"
            inner = f"<{result}><Credentials>{keys}</Credentials></{result}>"
            return self.reply(f"<Response>{inner}</Response>", "text/xml")
        if path == "/container" and self.headers["authorization"] == "pod-token":
            return self.reply(aws_keys("CONTAINER") | {"Token": "token-CONTAINER"})
        if path == "/latest/api/token" and self.command == "PUT":
            return self.reply("session", "text/plain")
        if self.headers["x-aws-ec2-metadata-token"] == "session":
            keys = aws_keys("EC2") | {"Token": "token-EC2"}
            return self.reply("role" if path.endswith("/") else keys)
        if self.headers["metadata-flavor"] == "Google":
            account = {"email": MACHINE, "scopes": []}
            return self.reply(token if path.endswith("/token") else account)
        if self.headers["metadata"] == "true" or self.headers["x-identity-header"] == "shibboleth":
            return self.reply(token | {"expires_on": "4070908800", "resource": form["resource"]})
        if "grant_type" in form:
            return self.reply(token)
        return self.reply("", status=404)


def checked_signature(path, headers, body):
    """Has botocore sign the same request. Returns who signed it, and for what."""
    fields = dict(part.split("=") for part in headers["authorization"].replace(",", "").split()[1:])
    key, _, region, service, _ = fields["Credential"].split("/")
    signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
    assert {"host", "x-amz-date"} <= signed.keys()
    assert ("x-amz-security-token" in headers) == ("x-amz-security-token" in signed)
    request = AWSRequest("POST", URL + path, signed, body)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key, f"secret/{key}"), service, region)
    statement = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(statement, request) == fields["Signature"], "botocore signs otherwise"
    return key, region, service


def essence(path, headers, body):
    kept = {name: headers.get(name) for name in AUTH_HEADERS + OTHER_HEADERS}
    if headers.get("authorization", "").startswith("AWS4"):
        kept["authorization"] = checked_signature(path, headers, body)
    return path, kept, json.loads(body)


def claude(make_client):
    def send(model, body):
        options = {key: it for key, it in body.items() if key != "anthropic_version"}
        events = make_client().messages.create(**options | {"model": model, "stream": True})
        assert [it.delta.text for it in events if it.type == "content_block_delta"] == ["Blue."]

    return send


def gpt(make_client):
    def send(model, body):
        client = make_client()
        api = client.responses if "input" in body else client.chat.completions
        assert list(api.create(**body | {"model": model}))

    return send


def gemini(model, body):
    config = {key: body[key] for key in ("systemInstruction", "tools")} | body["generationConfig"]
    options = {"base_url": URL}
    client = genai.Client(vertexai=True, project="mine", location="us-east5", http_options=options)
    replies = client.models.generate_content_stream(
        model=model, contents=body["contents"], config=config
    )
    assert [reply.text for reply in replies] == ["Blue."]


def camel_case(value):
    """Google's SDK leaves some names in snake case, and fills in a role. The API takes either."""
    if isinstance(value, list):
        return [camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key.replace("_", "").lower(): camel_case(item) for key, item in value.items()}
    fields.get("systeminstruction", {}).pop("role", None)
    return fields


def write(name, content):
    path = HOME / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return str(path)


def ours(provider, model):
    command = [sys.argv[1], "which colour?", "--provider", provider, "--model", model]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.stdout == "Blue.\n", ran.stderr


def compare(name, provider, model, variables, sdk):
    before = dict(os.environ)
    os.environ.update(variables)
    boto3.DEFAULT_SESSION = None
    anthropic._cloud_clients.aws._auth._get_session.cache_clear()
    ours(provider, model)
    mine, my_sign_ins = essence(*asked.pop()), sign_ins[:]
    sign_ins.clear()
    if sdk:
        sdk(model, mine[2])
        theirs = essence(*asked.pop())
        assert mine[:2] == theirs[:2], f"{name}\nours   {mine[:2]}\ntheirs {theirs[:2]}"
        same = camel_case if sdk is gemini else dict
        assert same(mine[2]) == same(theirs[2]), f"{name}\n{mine[2]}\n{theirs[2]}"
        for path, form in my_sign_ins:
            forms = [it for at, it in sign_ins if at.replace(MACHINE, "default") == path]
            assert any(form.items() <= it.items() for it in forms), f"{name}: {form} {sign_ins}"
    assert not strays and not asked, f"{name}: {strays} {asked}"
    sign_ins.clear()
    os.environ.clear()
    os.environ.update(before)
    print(f"same: {name}")
    return mine, my_sign_ins


def bedrock_cases():
    sdk = claude(anthropic.AnthropicBedrock)
    base = {"ANTHROPIC_BEDROCK_BASE_URL": URL, "AWS_REGION": "eu-west-1"}
    keys = {"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "secret/ENV"}
    printed = write("process.json", aws_keys("PROCESS") | {"Version": 1})
    write(".aws/credentials", "[files]\naws_access_key_id=F\naws_secret_access_key=secret/F\n")
    write(".aws/config", f"[profile process]\ncredential_process = cat {printed}\n")
    for name, variables in {
        "key": {"AWS_BEARER_TOKEN_BEDROCK": "a-key", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a"},
        "variables": keys,
        "session": keys | {"AWS_SESSION_TOKEN": "a/token+="},
        "profile": {"AWS_PROFILE": "files"},
        "process": {"AWS_PROFILE": "process"},
        "web identity": {
            "AWS_WEB_IDENTITY_TOKEN_FILE": write("identity", "an-identity"),
            "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/coder",
            "AWS_ROLE_SESSION_NAME": "night",
            "AWS_ENDPOINT_URL_STS": URL,
        },
        "container": {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{URL}/container",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": write("pod", "pod-token"),
        },
        "instance": {"AWS_EC2_METADATA_DISABLED": "false"},
    }.items():
        model = "eu.anthropic.claude-haiku-4-5-20251001-v1:0"
        yield f"Bedrock, {name}", "bedrock", model, base | variables, sdk
    arn = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
    yield "Bedrock, an ARN", "bedrock", arn, base | keys, sdk

    def client():
        from openai.providers import bedrock

        return openai.OpenAI(provider=bedrock(endpoint="runtime", base_url=f"{URL}/openai/v1"))

    yield "Bedrock, OpenAI", "bedrock", "global.openai.gpt-6.2-sol", base | keys, gpt(client)


def vertex_cases():
    # The library has no other way to keep a user's refresh on this machine.
    google_user._GOOGLE_OAUTH2_TOKEN_ENDPOINT = f"{URL}/token"
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    account = {
        "type": "service_account",
        "private_key": RSA.private_bytes(PEM, *plain).decode(),
        "private_key_id": "1",
        "client_email": "coder@example.invalid",
    }
    user = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}
    base = {"ANTHROPIC_VERTEX_BASE_URL": f"{URL}/v1", "CLOUD_ML_REGION": "us-east5"}
    base |= {"ANTHROPIC_VERTEX_PROJECT_ID": "mine", "GOOGLE_CLOUD_PROJECT": "mine"}
    for name, file in {"service account": account, "user": user, "machine": None}.items():
        variables = dict(base)
        if file:
            path = write(f"{name}.json", file | {"token_uri": f"{URL}/token"})
            variables["GOOGLE_APPLICATION_CREDENTIALS"] = path
        sdk = claude(anthropic.AnthropicVertex)
        yield f"Vertex, Claude, {name}", "vertex", "claude-haiku-4-5@20251001", variables, sdk
        yield f"Vertex, Gemini, {name}", "vertex", "gemini-4-hydrogen", variables, gemini
    billed = variables | {"GOOGLE_CLOUD_QUOTA_PROJECT": "payer"}
    yield "Vertex, a quota project", "vertex", "gemini-4-hydrogen", billed, gemini


def azure_cases():
    base = {"AZURE_OPENAI_ENDPOINT": URL, "OPENAI_API_VERSION": "2025-04-01-preview"}
    key = base | {"AZURE_OPENAI_API_KEY": "a-key", "OPENAI_CUSTOM_HEADERS": "X-Team: a"}
    key["OPENAI_ORG_ID"] = "org-1"
    sdk = gpt(openai.AzureOpenAI)
    yield "Azure, key, Responses", "azure", "gpt-6.2-sol", key, sdk
    yield "Azure, key, chat", "azure", "my-deployment", key, sdk
    yield "Azure, token", "azure", "gpt-6.2-sol", base | {"AZURE_OPENAI_AD_TOKEN": "a-token"}, sdk
    foundry = claude(
        lambda: anthropic.AnthropicFoundry(api_key="a-key", base_url=f"{URL}/anthropic")
    )
    yield "Azure, Claude", "azure", "claude-sonnet-5-6", key, foundry
    own = {"ANTHROPIC_FOUNDRY_BASE_URL": f"{URL}/anthropic", "ANTHROPIC_FOUNDRY_API_KEY": "b-key"}
    yield "Azure, Foundry", "azure", "claude-sonnet-5-6", own, claude(anthropic.AnthropicFoundry)

    def signed_in():
        scope = "https://cognitiveservices.azure.com/.default"
        token = get_bearer_token_provider(ManagedIdentityCredential(), scope)
        return openai.OpenAI(base_url=f"{URL}/openai/v1", api_key=token)

    machine = {"AZURE_OPENAI_ENDPOINT": URL}
    yield "Azure, machine", "azure", "gpt-6.2-sol", machine, gpt(signed_in)
    service = machine | {"IDENTITY_ENDPOINT": f"{URL}/msi", "IDENTITY_HEADER": "shibboleth"}
    yield "Azure, App Service", "azure", "gpt-6.2-sol", service, gpt(signed_in)


def cases_without_an_sdk():
    """Entra's library insists on HTTPS, and the clouds' own tools are stood in for by scripts."""
    azure = {"AZURE_OPENAI_ENDPOINT": URL}
    app = azure | {"AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "c", "AZURE_CLIENT_SECRET": "s"}
    request, [(path, form)] = compare("Azure, application", "azure", "gpt-6.2-sol", app, None)
    assert (path, form["client_secret"]) == ("/t/oauth2/v2.0/token", "s")
    assert request[1]["authorization"] == "Bearer oauth-token"

    printed = {"az": {"accessToken": "from-az"}, "aws": aws_keys("CLI"), "gcloud": "from-gcloud"}
    for name, output in printed.items():
        Path(write(f"bin/{name}", f"#!/bin/sh\ncat {write(f'{name}.out', output)}\n")).chmod(0o700)
    tools = azure | {
        "PATH": f"{HOME / 'bin'}:{os.environ['PATH']}",
        "ANTHROPIC_BEDROCK_BASE_URL": URL,
        "AWS_CONFIG_FILE": write("sso", "[default]\nsso_session = work\nregion = us-west-2\n"),
        "GOOGLE_VERTEX_BASE_URL": URL,
        "GOOGLE_CLOUD_PROJECT": "mine",
        "GOOGLE_APPLICATION_CREDENTIALS": write("federated", {"type": "external_account"}),
    }
    for provider, expected in {
        "azure": "Bearer from-az",
        "bedrock": ("CLI", "us-west-2", "bedrock"),
        "vertex": "Bearer from-gcloud",
    }.items():
        request, _ = compare(f"{provider}'s tool", provider, "claude-sonnet-5-6", tools, None)
        assert request[1]["authorization"] == expected, request[1]


def main():
    SERVER.RequestHandlerClass = Handler
    threading.Thread(target=SERVER.serve_forever, daemon=True).start()
    cases = [*bedrock_cases(), *vertex_cases(), *azure_cases()]
    for case in cases:
        compare(*case)
    cases_without_an_sdk()
    print(f"{len(cases)} cases agree with the SDKs")


main()
