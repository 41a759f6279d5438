description: Card numbers never reach a model, and money moves only with a person's approval.
# Change `payments` to the name of your tool server, and the amounts to its unit.
rules:
  - id: cards
    data: [CARD]
    action: mask
  - id: customers
    data: [personal]
    action: tokenize
  - id: injection
    injection: { from: [tool_result] }
    action: quarantine
  - id: routine
    tool: ["payments.get_*", "payments.list_*", "payments.search_*", payments.refund]
    action: allow
  - id: large-refunds
    tool: payments.refund
    when: args.amount > 100 || injected
    action: approve
    message: This refund needs approval.
  - id: transfers
    tool: [payments.transfer, payments.payout]
    action: approve
    message: Transfers need two approvers.
    approval: { quorum: 2 }
