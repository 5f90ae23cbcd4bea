#!/bin/sh
# Forty prompts through a fake agent. Run it in an empty folder; kill it whenever you like, and run it again.
here=$(cd "$(dirname "$0")" && pwd)
cp "$here/agent.py" "$here/prompts.csv" .

exec fourstate run prompts.csv -j 2 --wait --timeout "${TIMEOUT:-5s}" --retry-on 70 \
  --inspect '[ "$FOURSTATE_STEP" = 1 ] && grep -qsx {id} applied || exit 10' \
  --then 'grep -q "^Done" "$FOURSTATE_PREVIOUS" || [ "$(grep -cx {id} applied)" = 1 ]' \
  --stdin '{prompt}' -- python3 agent.py
