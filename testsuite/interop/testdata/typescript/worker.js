// An ordinary worker of Temporal's TypeScript SDK, which knows nothing of Plait.
// It reports each call on standard error.
import { ApplicationFailure, Context } from "@temporalio/activity";
import { NativeConnection, Worker } from "@temporalio/worker";

let lookups = 0;

const tools = {
  async lookup({ name }) {
    if (++lookups === 1) throw new Error("the database is restarting");
    return { name, scores: [3, 4] };
  },
  async measure({ text }) {
    return text.length;
  },
  async refuse() {
    throw ApplicationFailure.nonRetryable("there is no such lead");
  },
  async notify() {},
  async bounce() {
    throw new Error("the mailbox is full");
  },
  hang: () => Context.current().cancelled,
  async book({ guest }) {
    return { id: `room of ${guest}` };
  },
  async unbook({ id }) {
    console.error(`freed ${id}`);
  },
};

const reported = (name, tool) => (input) => {
  console.error(`call ${name} ${Context.current().info.activityId}`);
  return tool(input);
};

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: "foreign",
  activities: Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, reported(name, tool)])),
});
console.error("ready");
await worker.run();
