"""Prints what OpenAI's client makes of Plait. chat.js does the same."""

import json

import openai

client = openai.OpenAI(default_headers={"Plait-Context": json.dumps({"customer": "ada"})})
messages = [
    {"role": "user", "content": "I am Quill"},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Where is it?"},
]


def ask(model, **more):
    return client.chat.completions.create(model=model, messages=messages, **more)


def outcome(model, **headers):
    try:
        return ask(model, extra_headers=headers).choices[0].message.content
    except openai.APIStatusError as error:
        return f"{error.status_code} {error.code}"


whole = ask("a")
with client.chat.completions.stream(model="a", messages=messages, stream_options={"include_usage": True}) as stream:
    streamed = stream.get_final_completion()
broken = None
try:
    list(ask("failing", stream=True))
except openai.APIError as error:
    broken = error.code
print(json.dumps({
    "models": [model.id for model in client.models.list()],
    "whole": [whole.choices[0].message.content, whole.usage.prompt_tokens],
    "streamed": [streamed.choices[0].message.content, streamed.usage.prompt_tokens],
    "broken": broken,
    "failed": outcome("failing"),
    "dropped": outcome("a", **{"X-Drop-Once": "python"}),
    "keyed": outcome("a", **{"X-Drop-Once": "python keyed", "Idempotency-Key": "python"}),
}))
