description: Looks into a ticket and settles it.
instructions: |
  Prefer the billing system's figures.
  Prices are in € or $, as in ${AMOUNT}.
model: openai/gpt-5-mini
planner:
  model: local/org/big
  instructions: Plan widely.
  examples: [one, two]
  max_tokens: 4096
  temperature: 0
  effort: low
  seed: 7
  extra_body: {top_k: 20}
joiner: {model: local/small, temperature: 0.5}
fallback: [local/small]
providers:
  local:
    api: openai
    base_url: http://127.0.0.1:8080/v1
    api_key_env: LOCAL_KEY
    max_in_flight: 8
    max_pending: 100
    grammar: vllm
    headers: {X-Team: blue}
  anthropic: {api_key_env: OTHER_KEY}
builtin: [calculator, fetch]
go_tools: ["crm_*"]
mcpServers:
  billing:
    command: npx
    args: [billing-mcp, --port, "8080"]
    env: {TOKEN: "${BILLING_TOKEN}"}
    cwd: servers
    timeout: 90s
    includeTools: ["get_*"]
    excludeTools: [get_all]
  docs:
    type: sse
    url: https://docs.example.com/mcp
    headers: {Authorization: "Bearer ${DOCS_KEY:-none}"}
  crm:
    url: https://crm.example.com/mcp
    oauth:
      client_id: plait
      client_secret_env: CRM_SECRET
      scopes: [read, "crm:write"]
      grant: authorization_code
      redirect_uri: http://localhost:8976/callback
      issuer: https://login.example.com
openapi:
  shop: {spec: shop.yaml, base_url: "https://shop.example.com", headers: {X-Team: blue}, timeout: 5s, includeTools: ["*Order*"], excludeTools: [dropOrder]}
activities:
  score_lead:
    task_queue: ml
    description: Scores a lead.
    input_schema: {type: object}
    effect: read
agents: [researcher]
tools:
  "send_*": {effect: write, approval: ask, timeout: 1m30s, parallel: true, max_concurrent: 4}
  drop_table: {enabled: false}
  refund: {approval: always, bind: {customer: who}, ask_if: total.cents > 5000, undo: "charge($args.cents)"}
  lookup: {argument_order: [key, region], network: false, returns: [{id: 7}]}
  fetch: {allow_hosts: [localhost]}
approval: auto
context: {who: {type: string}}
prices:
  local/small: {input: 2, cached_input: 0.2, cache_write: 2.5, output: 0}
controls:
  max_cost_usd: 0.5
  review: true
  atomic: true
  max_tasks: 10000
  max_replans: 0
  concurrency: 32
  streaming: false
  timeout_seconds: 0
  max_tokens: 2000000
  fail_fast: true
  read_only: false
  offline: false
  direct_finish: true
retry: {max_attempts: 8, transport_retries: 0, output_invalid_retries: 2, initial_backoff: 50ms, max_backoff: 30s}
timeouts: {first_event: 120s, idle: 60s, absolute: 10m}
hooks:
  run_start: [./notify.sh, start]
  run_end: [./notify.sh]
  session_start: [echo, a]
  session_end: [echo, b]
  waiting: [echo, c]
secrets: {PROJECT_KEY: false, SALT: true}
output_schema:
  type: object
  properties:
    id: {maximum: 9007199254740993}
    amount: {const: null}
