description: Looks up an order, refunds it after approval, and tells the customer.
instructions: |
  Look an order up before acting on it. Refund only a delivered order, and never more than its total.
  Tell the customer about a refund once it has been made.

mcpServers:
  shop: {command: go, args: [run, ./shop/main.go]}

# The shop marks order as read-only. The other two are writes, which need approval by default.
tools:
  refund: {effect: write}
  notify: {effect: write, approval: auto}
