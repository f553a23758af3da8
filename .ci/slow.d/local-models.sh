# Streams an answer and a tool call from a real Ollama and a real llama.cpp, on the CPU.
place="$CI_TOOLS/local-models"
mkdir -p "$place"
[[ -x "$place/ollama/bin/ollama" ]] ||
  micromamba create -q -y -p "$place/ollama" -c conda-forge 'ollama=0.24.*=cpu*'
if [[ ! -f "$place/weights/model.safetensors" ]]; then
  python3 -m venv "$place/venv"
  "$place/venv/bin/pip" install --quiet huggingface_hub
  "$place/venv/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$place/weights" \
    {config,generation_config,tokenizer,tokenizer_config,special_tokens_map}.json model.safetensors
fi

# The model's own template has no tools. One thread, because two stall on a busy core.
cat >"$place/Modelfile" <<'END'
FROM ./weights
PARAMETER num_thread 1
TEMPLATE """{{ if .Tools }}<|im_start|>system
Tools: {{ .Tools }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
END
cat >"$place/tools.jinja" <<'END'
{% if tools %}<|im_start|>system
Tools: {{ tools | tojson }}<|im_end|>
{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content or '' }}{% for c in m.tool_calls or [] %}<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}
END

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }
wait_for() { curl --silent --fail --retry 120 --retry-delay 1 --retry-all-errors "$1" >/dev/null; }
servers=()
trap 'kill "${servers[@]}"' EXIT

OLLAMA_HOST="127.0.0.1:$(free_port)"
export OLLAMA_HOST OLLAMA_MODELS="$place/store" OLLAMA_NO_CLOUD=1
ollama="$place/ollama/bin/ollama"
HOME="$place" nice "$ollama" serve >"$place/ollama.log" 2>&1 &
servers+=($!)
wait_for "http://$OLLAMA_HOST/api/tags"
"$ollama" show smol >/dev/null 2>&1 || nice "$ollama" create smol -f "$place/Modelfile" 2>"$place/create.log"

port=$(free_port)
export LLAMACPP_BASE_URL="http://127.0.0.1:$port"
nice "$place/llama/bin/llama-server" -m "$("$ollama" show smol --modelfile | sed -n 's/^FROM //p')" \
  -a smol --host 127.0.0.1 --port "$port" -c 1024 -t 1 -np 1 --offline --no-webui \
  --chat-template-file "$place/tools.jinja" >"$place/llama.log" 2>&1 &
servers+=($!)
wait_for "$LLAMACPP_BASE_URL/health"

RUST_TEST_NOCAPTURE=1 RUST_TEST_THREADS=1 ignored_tests providers::outside::slow_a_real
