# What Architect does not offer. A run fails if anything else fails or warns, or if one of these passes.
server:
  # Tool code cannot ask the client for anything: no sampling, elicitation or roots.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - input-required-result-basic-elicitation
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-request-state
  - input-required-result-multiple-input-requests
  - input-required-result-multi-round
  - input-required-result-missing-input-response
  - input-required-result-non-tool-request
  - input-required-result-result-type
  - input-required-result-tampered-state
  - input-required-result-capability-check
  - input-required-result-validate-input
  - tasks-mrtr-input
  - tasks-mrtr-composition

  # MCP's logging is deprecated. A run's logs come in its reply, and as progress.
  - logging-set-level
  - tools-call-with-logging

  # HTTP keeps no sessions, so that any replica answers and a restart does no harm. In 2025-11-25, these need one.
  - resources-subscribe
  - resources-unsubscribe
  - server-sse-multiple-streams:server-sse-multiple-streams-session
  - server-sse-polling:server-sse-polling-session

  # A schema is enforced whole, but listed in a reduced form, since some clients drop every tool for one $ref or allOf.
  # That form has no x-mcp-header either.
  - json-schema-2020-12
  - http-custom-header-server-validation

  # A tool cannot raise a protocol error, so its task never has the status "failed".
  - tasks-lifecycle:sep-2663-tasks-get-status-failed
  # No tool demands tasks. A client without them gets a run's id.
  - tasks-required-task-error
  # This wants the bare text of a greeting. A tool's reply is JSON, so a string is in quotes.
  - tasks-request-headers:tasks-headers-tolerate-mcp-method-on-tools-call
