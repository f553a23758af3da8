//! Other spellings of keys and variables: the Python tools', and mistakes.

/// The Python tools' keys and variables, each with ours.
const RENAMED: &[(&str, &str)] = &[
    ("candidatos", "candidates"),
    ("carpetas", "folders"),
    ("max_archivos", "max_files"),
    ("modelo", "model"),
    ("proveedor", "provider"),
    ("sandbox_allowlist_binarios", "sandbox_allowlist"),
    ("REACT_LLM_TIMEOUT", "SNAPCONTEXT_STREAM_TIMEOUT"),
    ("SNAPCONTEXT_COMANDO_TEST", "SNAPCONTEXT_TEST_COMMAND"),
    ("SNAPCONTEXT_DEPURAR", "SNAPCONTEXT_DEBUG"),
    ("SNAPCONTEXT_GRAPH_RAG_LSP", "SNAPCONTEXT_LSP"),
    ("SNAPCONTEXT_MODELO", "SNAPCONTEXT_MODEL"),
    ("SNAPCONTEXT_MOSTRAR_RAZONAMIENTO", "SNAPCONTEXT_SHOW_REASONING"),
    ("SNAPCONTEXT_PROMPT_CACHING_CAPAS", "SNAPCONTEXT_CACHE_LAYERS"),
];

/// Keys that others read from the same file: our server and gateways, and the Python tool.
const KEYS_OF_OTHERS: &[&str] =
    &["api_key", "discord", "github", "telegram", "asesor", "graph_lsp", "pruning"];

pub(super) fn english(key: &str) -> &str {
    let is_a_key = key.starts_with(char::is_lowercase);
    RENAMED.iter().find(|(old, _)| is_a_key && *old == key).map_or(key, |(_, ours)| ours)
}

pub(super) fn older_name(variable: &str) -> Option<&'static str> {
    RENAMED.iter().find(|(_, ours)| *ours == variable).map(|(old, _)| *old)
}

/// What to tell the user about a key that is no setting.
pub(super) fn remark_on(key: &str) -> Option<String> {
    if KEYS_OF_OTHERS.contains(&key) || super::json::is_remark(key) {
        return None;
    }
    Some(match nearest(key, super::settings::top_level().map(|setting| setting.key)) {
        Some(known) => format!("unknown key \"{key}\" is ignored; did you mean \"{known}\"?"),
        None => format!("unknown key \"{key}\" is ignored"),
    })
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.map(|known| (strsim::jaro_winkler(&word, known), known));
    scored.filter(|(score, _)| *score > 0.84).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
