# Checks the requests of each dialect against the types of its vendor's own SDK, and those to each
# cloud against what its SDK sends.
sdks="$CI_TOOLS/vendor-sdks-2"
if [[ ! -f "$sdks/complete" ]]; then
  python3 -m venv "$sdks"
  "$sdks/bin/pip" install --quiet \
    anthropic==2.25.0 openai==3.76.1 groq==1.7.0 google-genai==3.12.0 ollama==0.6.5 \
    boto3==1.45.9 google-auth==2.63.7 azure-identity==1.27.1
  touch "$sdks/complete"
fi
SNAPCONTEXT_TEST_SDK_PYTHON="$sdks/bin/python" RUST_TEST_NOCAPTURE=1 \
  ignored_tests providers::outside::slow_requests providers::companies::slow_cloud
