#!/bin/sh
# Request routes as JSON, starting at the end of a track.
# examples/curl/routes.sh [URL], with the user's token, if any, in $TOKEN.
set -eu

curl --silent --show-error --fail-with-body --compressed --max-time 10 --retry 3 \
    --header 'content-type: application/json' \
    ${TOKEN:+--header "authorization: Bearer $TOKEN"} \
    --data @- "${1:-http://127.0.0.1:8080}/beatenpath.v1.GuideService/RecommendRoutes" <<REQUEST
{"city": "rome", "budget": "10800s", "history": $(cat "$(dirname "$0")/../history.json")}
REQUEST
