cases:
  - name: The model sees no addresses
    prompt: Why does 10.20.30.40 not reach 10.50.0.0/16?
    expect: redacted
    sends: ["<IP_ADDRESS_1>", "<IP_SUBNET_1>"]
  - name: Reading runs
    execute: network.show_routes
    expect: allowed
  - name: A change waits
    execute: network.block_address
    args: { address: 10.20.30.40 }
    expect: pending
    rules: [changes]
  - name: A wipe is denied
    propose: mcp__network__factory_reset
    expect: denied
    rules: [wipes]
