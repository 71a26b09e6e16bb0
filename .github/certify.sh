#!/usr/bin/env bash
# The step that action.yml runs.
set -euo pipefail

case "$INPUT_ENVIRONMENT" in
  bundled) python=("$GITHUB_ACTION_PATH/run" python) ;;
  current) python=(python) ;;
  *)
    echo "pipecert: environment must be bundled or current" >&2
    exit 4
    ;;
esac
if [ -n "$INPUT_REQUIREMENTS" ]; then
  "${python[@]}" -m pip install --quiet --requirement "$INPUT_REQUIREMENTS"
fi
if [ "$INPUT_ENVIRONMENT" = current ]; then
  python -m pip install --quiet "$GITHUB_ACTION_PATH"
fi

reports=pipecert-report
arguments=(--pipecert)
if [ -n "$INPUT_PIPELINE" ]; then arguments=("--pipeline=$INPUT_PIPELINE"); fi
while IFS= read -r line; do
  if [ -n "$line" ]; then arguments+=("$line"); fi
done <<<"$INPUT_ARGUMENTS"

status=0
rm -f "$reports/report.md"
"${python[@]}" -m pytest "${arguments[@]}" --junitxml="$reports/junit.xml" \
  --pipecert-json="$reports/report.json" --pipecert-html="$reports/report.html" \
  --pipecert-markdown="$reports/report.md" || status=$?

if [ -f "$reports/report.md" ]; then
  cat "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
  echo "verdict=$(sed -n '1s/^## pipecert: //p' "$reports/report.md")" >>"$GITHUB_OUTPUT"
fi
exit "$status"
