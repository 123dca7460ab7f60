#!/bin/sh
# Stands in for an agent inside a sandbox: it submits its argument, an advisory that was prepared beforehand.
echo "Submitting a prepared advisory; no model is at work."
wget -q -O /dev/null --header "Authorization: Bearer $TRIAGE_TOKEN" --header 'Content-Type: application/json' \
	--header 'Accept: application/json, text/event-stream' "$TRIAGE_MCP_URL" \
	--post-data '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"submit_advisory","arguments":'"$1"'}}'
