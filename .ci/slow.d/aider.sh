# Hands an edit to the real aider, with a scripted model behind it.
if [[ ! -x "$CI_TOOLS/aider/bin/aider" ]]; then
  python3 -m venv "$CI_TOOLS/aider"
  "$CI_TOOLS/aider/bin/pip" install --quiet aider-chat
fi
PATH="$PATH:$CI_TOOLS/aider/bin" ignored_tests aider::slow_
