description: Takes back a customer's order, with a pickup and a refund that a person has reviewed.
instructions: |
  Look an order up before acting on it. To take a delivered order back, book its pickup and then refund it,
  never more than its total. Tell the customer the pickup and the receipt.

mcpServers:
  shop: {command: go, args: [run, ./shop/main.go]}

# Who is signed in. Each request supplies it, and no model sees or sets it.
context:
  customer_id: {type: string, minLength: 1}

controls:
  review: true # a person sees all of a round's writes before any is sent
  atomic: true # if the refund fails, the pickup is cancelled

# The shop marks order as read-only. The rest are writes, and a simulated one gives its returns.
tools:
  "*": {bind: {customer: customer_id}}
  book_pickup: {effect: write, approval: auto, undo: "cancel_pickup($result.id)", returns: {id: P-0}}
  cancel_pickup: {effect: write}
  # The review points out a refund over this cap. Without review, only such a refund would wait.
  refund: {effect: write, ask_if: "args.cents > 5000 or total.cents > 20000", returns: {receipt: R-0, cents: 100}}
