// Prints what OpenAI's client makes of Plait. chat.py does the same.
import OpenAI from "openai";

const client = new OpenAI({ defaultHeaders: { "Plait-Context": JSON.stringify({ customer: "ada" }) } });
const messages = [
  { role: "user", content: "I am Quill" },
  { role: "assistant", content: "Hello." },
  { role: "user", content: "Where is it?" },
];
const ask = (model, options, more) => client.chat.completions.create({ model, messages, ...more }, options);
const dropOnce = (name) => ({ "X-Drop-Once": name });
const outcome = (asking) => asking.then((reply) => reply.choices[0].message.content, (error) => `${error.status} ${error.code}`);

const whole = await ask("a");
const stream = client.chat.completions.stream({ model: "a", messages, stream_options: { include_usage: true } });
const streamed = await stream.finalChatCompletion();
let broken;
try {
  for await (const _ of await ask("failing", {}, { stream: true }));
} catch (error) {
  broken = error.code;
}
console.log(JSON.stringify({
  models: (await client.models.list()).data.map((model) => model.id),
  whole: [whole.choices[0].message.content, whole.usage.prompt_tokens],
  streamed: [streamed.choices[0].message.content, streamed.usage.prompt_tokens],
  broken,
  failed: await outcome(ask("failing")),
  dropped: await outcome(ask("a", { headers: dropOnce("node") })),
  keyed: await outcome(ask("a", { headers: { ...dropOnce("node keyed"), "Idempotency-Key": "node" } })),
}));
