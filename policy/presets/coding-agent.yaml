description: Code and addresses stay readable. Publishing and destructive commands wait for a person.
# Patterns over commands catch mistakes. They do not replace a sandbox.
rules:
  - id: identities
    data: [CARD, IBAN, SSN, NINO]
    action: tokenize
  # Source files often discuss prompts, so the text stays and the shell is gated instead.
  - id: injection
    injection: { from: [tool_result, tool_definition] }
    action: flag
  - id: risky-commands
    tool: &shells [Bash, bash, shell, run_shell_command, run_terminal_cmd, execute_command]
    when: >-
      args.command.matches(r'\b(git\s+(push|reset\s+--hard)|rm\s+(-\S+\s+)*(-[a-zA-Z]*[rR]|--recursive)|sudo\s|(npm|cargo)\s+publish|terraform\s+(apply|destroy)|kubectl\s+delete)')
    action: approve
    message: This command publishes or destroys something, and needs approval.
  - id: piped-installers
    tool: *shells
    when: args.command.matches(r'\b(curl|wget)\s[^|]*\|\s*(sudo\s+)?(ba|z)?sh\b')
    action: approve
    message: Running a downloaded script needs approval.
  - id: shell-after-injection
    tool: *shells
    when: injected
    action: approve
    message: This conversation holds suspected injection, so commands need approval.
