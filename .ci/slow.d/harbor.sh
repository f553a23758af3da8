# Runs the Harbor adapter end to end, in Docker, against the scripted model.
harbor="$CI_TOOLS/harbor"
if [[ ! -f "$harbor/complete" ]]; then
  micromamba create -q -y -p "$harbor" -c conda-forge python=3.12 pip docker-compose
  "$harbor/bin/pip" install --quiet harbor==0.26.0
  mkdir -p "$harbor/docker/cli-plugins"
  ln -sf "$(find "$harbor" -name docker-compose -type f -print -quit)" "$harbor/docker/cli-plugins/"
  touch "$harbor/complete"
fi
SNAPCONTEXT_TEST_HARBOR="$harbor" ignored_tests providers::harbor::slow_
