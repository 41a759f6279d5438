description: Models see placeholders for personal data and network addresses. Suspected injection is flagged.
rules:
  - id: personal-data
    data: [personal, IP_ADDRESS, IP_SUBNET, MAC_ADDRESS]
    action: tokenize
  - id: injection
    injection: { min_score: 0.5 }
    action: flag
