//! What a small model is sent, and how its replies are read.

use super::*;
use crate::support::cast::tool_names;

#[test]
fn a_small_model_gets_a_shorter_prompt_fewer_tools_and_less_code() {
    let ollama =
        Server::start(Kind::Ollama, &[Served::new("small", 7.0), Served::new("large", 32.0)], &[]);
    let project = beside(&[&ollama]);
    for file in 0..5 {
        let line =
            |number| format!("def correct_sky_{file}_{number}(notes):\n    return notes.sky\n\n");
        project.write(&format!("sky_{file}.py"), (0..60).map(line).collect::<String>());
    }
    let request = |flags: &[&str]| {
        let task = "correct sky_0.py sky_1.py sky_2.py sky_3.py sky_4.py";
        project.run(&[&[task, "--local"], flags].concat()).exits(0);
        ollama.received("/chat").pop().unwrap()
    };
    let (small, large) = (request(&["--model", "small"]), request(&["--model", "large"]));
    assert_eq!(
        tool_names(&small),
        ["edit_file", "read_file", "run_command", "search", "write_file"]
    );
    assert!(tool_names(&large).contains(&"code_graph") && !small.to_string().contains("edits"));
    let length = |request: &Value, message: usize| request["messages"][message].to_string().len();
    assert!(length(&small, 0) * 3 < length(&large, 0) * 2);
    assert!(length(&small, 1) * 3 < length(&large, 1) * 2);

    assert_eq!(request(&["--model", "large", "--modelo-ligero"])["tools"], small["tools"]);
    assert_eq!(request(&["--model", "small", "--no-light-model"])["tools"], large["tools"]);
    let roomy = request(&["--model", "small", "--first-request-tokens", "6000"]);
    assert!(length(&roomy, 1) > length(&small, 1));
}

#[test]
fn a_name_tells_the_size_where_no_server_is_asked() {
    for (model, is_light) in [
        ("llama-3.1-8b-instant", true),
        ("smollm2:360m", true),
        ("openai/gpt-oss-120b", false),
        ("qwen3-30b-a3b", false),
        ("mixtral-8x7b", false),
        ("long-context-1m", false),
    ] {
        let flags = ["--preview", "--json", "--provider", "groq", "--model", model];
        let tools = ask(&Scratch::new(NOTES), &flags).exits(0).json()["tools"].to_string();
        assert_eq!(!tools.contains("code_graph"), is_light, "{model}");
    }
}

#[test]
fn a_model_without_tools_works_through_a_schema() {
    for kind in [Kind::Ollama, Kind::LlamaCpp, Kind::LmStudio] {
        let script = [recolour(), final_answer("It is \"blue\" now."), final_answer("Yes.")];
        let server = Server::start(kind, &[Served::new("plain", 2.0).without_tools()], &script);
        let project = beside(&[&server]);
        assert_eq!(ask(&project, &["--local"]).exits(0).stdout, "It is \"blue\" now.\n");
        assert_eq!(project.read("notes.txt"), "The sky is blue.\n");
        project.run(&["are you sure?", "--continue", "--local"]).exits(0);

        let last = server.received("/chat").pop().unwrap();
        let schema =
            last.get("format").unwrap_or(&last["response_format"]["json_schema"]["schema"]);
        assert_eq!(schema["anyOf"][0]["properties"]["arguments"]["required"][1], "old_string");
        let said = |at: usize| last["messages"][at]["content"].as_str().unwrap();
        assert!(said(0).contains("- read_file(path, offset?, limit?)"), "{}", said(0));
        assert!(said(3).starts_with("The tool edit_file returned:\nEdited notes.txt"));
        assert_eq!([&last["messages"][2], &last["messages"][4]], [&script[0], &script[1]]);
    }
}

#[test]
fn a_broken_call_brings_in_the_schema_unless_it_is_ruled_out() {
    let unparsed = json!({"error": "error parsing tool call: invalid character"});
    for broken in [says(""), says(r#"<tool_call>{"name": "edit_file", "arguments": {"#), unparsed] {
        let script = [broken, recolour(), final_answer("Done.")];
        let ollama = Server::start(Kind::Ollama, &[Served::new("shaky", 3.0)], &script);
        let project = beside(&[&ollama]);
        assert_eq!(ask(&project, &[]).exits(0).says("now follow a schema").stdout, "Done.\n");
        assert_eq!(project.read("notes.txt"), "The sky is blue.\n");
        let forms = ollama.received("/chat").into_iter().map(|it| it["format"].is_object());
        assert_eq!(forms.collect::<Vec<_>>(), [false, true, true]);
    }
    let ollama = Server::start(Kind::Ollama, &[Served::new("shaky", 3.0)], &[says("")]);
    let project = beside(&[&ollama]).with_env([("ANTHROPIC_API_KEY", "unused")]);
    ask(&project, &["--local", "--tool-calls", "native"]).exits(0).never_says("schema");
    // A server may ignore the schema, and then its prose is the answer.
    assert_eq!(ask(&project, &["--local", "--tool-calls", "schema"]).exits(0).stdout, "Done.\n");
    assert!(ollama.received("/chat")[2]["format"].is_object());
    let project = project.with_env([("ANTHROPIC_BASE_URL", "http://127.0.0.1:0")]);
    ask(&project, &["--tool-calls", "schema"]).exits(2).says("does not work with");
}
