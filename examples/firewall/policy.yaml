# Neither the model nor the agent gets real values back. They appear only inside a granted call.
restore: execution
rules:
  - { id: network, data: [network], action: tokenize }
  - id: own-range
    tool: firewall.block_address
    when: inCidr(args.address, "198.51.100.0/24")
    action: deny
    message: That address belongs to the company.
  - id: ask-first
    tool: firewall.block_address
    action: approve
    reveal: [IP_ADDRESS]
    message: A network engineer approves each block.
