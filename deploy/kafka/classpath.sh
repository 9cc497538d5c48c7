#!/usr/bin/env bash
# Print the Java classpath of a pom's dependencies. Maven fetches them on the first call.
set -euo pipefail

pom=$1
cache=$(cd "$(dirname "$0")/../.." && pwd)/.cache/jars
jars=$cache/$(cksum <"$pom" | cut -d' ' -f1)

if [ ! -d "$jars" ]; then
    command -v mvn >/dev/null || { echo "Maven is missing: install 'maven'." >&2; exit 1; }
    echo "Fetching the jars of $pom with Maven (once)..." >&2
    mkdir -p "$cache"
    partial=$(mktemp -d "$cache/partial.XXXXXX")
    trap 'rm -rf "$partial"' EXIT
    mvn --batch-mode --quiet --file "$pom" -DincludeScope=runtime -DoutputDirectory="$partial" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
    [ -d "$jars" ] || mv "$partial" "$jars"
fi
echo "$jars/*"
