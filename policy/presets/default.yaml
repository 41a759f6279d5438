description: Models see placeholders for personal data and network addresses.
rules:
  - id: personal-data
    data: [personal, IP_ADDRESS, IP_SUBNET, MAC_ADDRESS]
    action: tokenize
