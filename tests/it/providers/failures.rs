//! What is retried, what is not, and what the user is told.

use std::time::Duration;

use serde_json::json;

use super::*;

fn busy(status: u16) -> Turn {
    Turn::status(status, &[("retry-after-ms", "1")], json!({"error": {"message": "Busy."}}))
}

#[test]
fn a_stated_delay_is_waited_for() {
    let delay = json!({"error": {"code": 429, "details": [{"retryDelay": "1.2s"}]}});
    for (dialect, limited) in [
        (Dialect::Anthropic, Turn::status(429, &[("Retry-After", "1.2")], "{}")),
        (Dialect::Gemini, Turn::status(429, &[], delay)),
    ] {
        let (project, server) = scripted(dialect, vec![limited, busy(529), done()]);
        let ran = ask(&project, &["--json"]).exits(0);
        assert_eq!(fields(&ran, "retry", "wait_seconds"), [1.2, 0.001]);
        let received = server.received();
        assert!(received[1].at - received[0].at >= Duration::from_millis(1200));
    }
}

#[test]
fn retries_end_at_the_limit_or_at_a_wait_too_long() {
    let (project, server) = scripted(Dialect::Chat, vec![busy(503); 9]);
    ask(&project, &["--max-retries", "2"]).exits(3).says("HTTP 503").says("tried 3 times");
    assert_eq!(server.requests().len(), 3);

    let tomorrow =
        httpdate::fmt_http_date(std::time::SystemTime::now() + Duration::from_secs(86_400));
    let (project, _server) =
        scripted(Dialect::Chat, vec![Turn::status(429, &[("retry-after", &tomorrow)], "")]);
    ask(&project, &[]).exits(3).says("asks for a wait of 86");
}

#[test]
fn what_waiting_cannot_cure_is_named_and_not_resent() {
    for (status, error, expected) in [
        (429, json!({"type": "insufficient_quota"}), "no credit"),
        (429, json!({"details": {"error_code": "org_spend_limit_reached"}}), "no credit"),
        (402, json!({"message": "Insufficient Balance"}), "no credit"),
        (429, json!({"type": "exceeded_current_quota_error"}), "no credit"),
        (429, json!({"code": "1310", "message": "Weekly/Monthly Limit Exhausted."}), "no credit"),
        (429, json!("you have reached your weekly usage limit"), "no credit"),
        (429, json!({"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]}), "daily quota"),
        (413, json!({"code": "rate_limit_exceeded"}), "per-minute token cap"),
        (400, json!({"code": "context_length_exceeded"}), "context window"),
        (400, json!("the input length exceeds the context length"), "context window"),
        (400, json!("llama2 does not support tools"), "does not support tools"),
    ] {
        let refusal = Turn::status(status, &[], json!({"error": error}));
        let (project, server) = scripted(Dialect::Chat, vec![refusal; 3]);
        ask(&project, &[]).exits(3).says(expected).says("hint");
        let requests = server.requests();
        assert!(requests.windows(2).all(|pair| pair[0] != pair[1]), "{expected}");
    }
}

#[test]
fn a_silent_stream_is_given_up_but_keep_alives_count() {
    let turns = vec![recolour().stall(), done().after_keep_alives(35)];
    let (project, _server) = scripted(Dialect::Chat, turns);
    let ran = ask(&project.with_env([("SNAPCONTEXT_STREAM_TIMEOUT", "1")]), &["--json"]);
    assert_eq!(fields(&ran.exits(0).says("sent nothing for 1 s"), "retry", "attempt"), [1]);
}

#[test]
fn a_cut_stream_is_retried_without_doubled_text_or_edits() {
    in_every_dialect(|dialect| {
        let turns = vec![recolour().cut(), recolour(), done().cut(), done()];
        let (project, server) = scripted(dialect, turns);
        assert_eq!(ask(&project, &[]).exits(0).stdout, "All done.\n");
        assert_eq!(project.read("notes.txt"), "The sky is blue.\n");
        let requests = server.requests();
        assert!(requests.len() == 4 && requests[0] == requests[1] && requests[2] == requests[3]);
    });
}

#[test]
fn a_stream_that_is_always_cut_mid_call_fails_and_changes_nothing() {
    in_every_dialect(|dialect| {
        let (project, _server) = scripted(dialect, vec![recolour().cut()]);
        ask(&project, &["--max-retries", "0"]).exits(3).says("cut off");
        assert!(project.read("notes.txt").contains("green"));
    });
}

#[test]
fn an_error_inside_a_good_status_is_a_failure() {
    in_every_dialect(|dialect| {
        let event = match dialect {
            Dialect::Anthropic => json!({"type": "error", "error": {"type": "overloaded_error"}}),
            Dialect::Responses => {
                json!({"type": "response.failed", "response": {"error": {"code": "server_error"}}})
            }
            Dialect::DeepSeek => json!({"x_groq": {"error": "over capacity"}}),
            Dialect::Ollama => json!({"error": "the runner stopped"}),
            Dialect::Chat | Dialect::Gemini => {
                json!({"error": {"code": 502, "message": "Upstream"}})
            }
        };
        let (project, _server) = scripted(dialect, vec![stream(&[event]), done()]);
        assert_eq!(fields(&ask(&project, &["--json"]).exits(0), "retry", "attempt"), [1]);
    });
}

#[test]
fn a_web_page_becomes_one_readable_line() {
    let page = "<!DOCTYPE html>\n<html><title>Sign in\nfirst\u{1b}</title><body>x</body></html>";
    for status in [200, 403, 502] {
        let (project, _server) = scripted(Dialect::Chat, vec![Turn::status(status, &[], page)]);
        ask(&project, &["--max-retries", "0"]).exits(3).says(": Sign in first\n").never_says("<");
    }
}

#[test]
fn a_wrong_key_is_named_by_its_variable_and_never_shown() {
    const WRONG: &str = "not-the-right-one";
    for dialect in [Dialect::Anthropic, Dialect::Responses, Dialect::DeepSeek, Dialect::Gemini] {
        let (project, server) = scripted(dialect, vec![]);
        let project = project.with_env([(dialect.key_variable(), WRONG)]);
        let expected = format!("rejected the API key in {}", dialect.key_variable());
        ask(&project, &[]).exits(3).says(&expected).never_says(WRONG);
        assert_eq!(server.received().len(), 1);
    }
}

#[test]
fn an_unknown_model_is_named() {
    in_every_dialect(|dialect| {
        let (project, _server) = scripted(dialect, vec![]);
        ask(&project, &["--modelo", "nope"]).exits(3).says("does not know the model nope");
    });
}

#[test]
fn a_refused_connection_names_the_address() {
    let project =
        Scratch::new(NOTES).with_env([("OPENAI_BASE_URL", "http://me:pw@127.0.0.1:0/v1")]);
    ask(&project, &[])
        .exits(3)
        .says("cannot connect to")
        .says("http://127.0.0.1:0")
        .never_says("pw@");
    ask(&project, &["--provider", "ollama"]).exits(3).says("ollama serve");
}

#[test]
fn only_a_listed_model_stands_in_and_it_is_announced() {
    let (project, _busy) = scripted(Dialect::Anthropic, vec![busy(529), read_both(), busy(529)]);
    let spare = ModelServer::start(Dialect::Ollama, vec![recolour(), done()]);
    let project = project.with_env([("OLLAMA_HOST", spare.base_url())]);
    ask(&project, &["--max-retries", "0"]).exits(3);
    assert!(spare.received().is_empty());

    project.configure(json!({"fallback_models": ["ollama/coder:7b"], "max_retries": 0}));
    let ran = ask(&project, &["--json"]).exits(0).says("falling back to ollama/coder:7b");
    assert_eq!(fields(&ran, "reply", "model"), ["claude-sonnet-5-6", "coder:7b", "coder:7b"]);
    assert!(spare.received().iter().all(|request| request.header("authorization").is_empty()));

    ask(&project.with_env([("ANTHROPIC_API_KEY", "wrong")]), &[]).exits(3).never_says("falling");
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_counts_the_wait_down_until_it_is_interrupted() {
    for command in ["snapcontext 'correct the sky'", "snapcontext"] {
        let limited = Turn::status(429, &[("retry-after", "199")], "{}");
        let (project, server) = scripted(Dialect::Chat, vec![limited]);
        let tmux = crate::support::Tmux::shell(&project, (100, 24));
        tmux.say(command);
        if command == "snapcontext" {
            tmux.sees("Describe a task").say("correct the sky");
        }
        tmux.sees("Retrying in 19").loses("Retrying in 199").sees("Retrying in 1");
        tmux.press("C-c").sees("nterrupted").loses("Retrying in");
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_local_model_gets_longer_for_its_first_token() {
    let mut delays = [Duration::from_secs(3)].into_iter();
    let server = ModelServer::responding(Dialect::Ollama, move |_| {
        std::thread::sleep(delays.next().unwrap_or_default());
        done()
    });
    let project = Scratch::new(NOTES).with_env(server.env());
    ask(&project.with_env([("SNAPCONTEXT_STREAM_TIMEOUT", "2")]), &[]).exits(0).never_says("retry");
}
