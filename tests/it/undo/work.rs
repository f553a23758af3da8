use super::*;

const STATE: &str = ".work/job/state.md";

fn with_item() -> Scratch {
    let scratch = repository(&[("code", "good\n")]);
    let mandate = ["--objective", "Make it\n## Cierre\ngood", "--criterion", "It works; well"];
    let new = ["work", "new", "job", "--title", "A job", "--verify-command", "grep -q good code"];
    scratch.run(&[&new[..], &mandate].concat()).exits(0);
    scratch
}

fn update(scratch: &Scratch, changes: Value) -> Ran {
    scratch.tool(
        "work_state_update",
        json!({"work_id": "job", "cambios": changes, "autorizacion": true}),
    )
}

#[test]
fn an_item_is_made_updated_shown_and_closed() {
    let scratch = with_item();
    assert!(
        scratch
            .read(STATE)
            .starts_with("# Trabajo: A job\n\nKind: work-state\nContract: b9-1\nWork: job\n")
    );
    assert!(scratch.read(".work/job/decisions.md").contains("Kind: work-decisions"));
    scratch.run(&["work", "new", "job"]).exits(1).says("already exists");
    let typed =
        scratch.read(STATE).replace("- Bloqueos:\n", "- Bloqueos:\n- Mood: fine\n\nA paragraph.\n");
    scratch.write(STATE, &typed);

    let changes = json!({"trabajo_pendiente": ["a; b", "c"], "next_step": "ship"});
    assert_eq!(update(&scratch, changes).exits(0).json()["categoria"], "actualizado");
    let expected =
        typed.replace("pendiente:", r"pendiente: a\; b; c").replace("paso:", "paso: ship");
    assert_eq!(scratch.read(STATE), expected);
    let state = scratch.run(&["tool", "work_state", r#"{"work_id": "job"}"#]).exits(0).json();
    assert_eq!(state["trabajo_pendiente"], json!(["a; b", "c"]));
    assert_eq!(state["criterios"], json!(["It works; well"]));
    assert_eq!(state["objetivo"], "Make it ## Cierre good");
    assert_eq!(state["git"]["rama"], "main");

    scratch.run(&["work", "decide", "job", "Use tabs", "--reason", "taste"]).exits(0).says("D-1");
    scratch.run(&["work", "decide", "job", "Use spaces"]).exits(0).says("D-2");
    scratch.run(&["work", "note", "job", "It is slow"]).exits(0).says("A-1");
    scratch
        .run(&["work", "show", "job"])
        .exits(0)
        .says("Use tabs")
        .says("It is slow")
        .says("A paragraph.");
    scratch.run(&["work", "list"]).exits(0).says("job  declarado  A job");
    scratch.run(&["work", "close", "job", "--reason", "shipped"]).exits(0);
    let state = scratch.run(&["work", "show", "job", "--json"]).json();
    assert_eq!(state["cierre"], json!({"estado": "completado", "motivo": "shipped"}));
    scratch.run(&["work", "verify", "--work", "job"]).exits(2).says("is closed");
}

#[test]
fn a_refused_update_writes_nothing_at_all() {
    let scratch = with_item();
    let before = picture(&scratch.root);
    for (changes, category) in [
        (json!({"next_step": "x", "objetivo": "mine"}), "autoridad"),
        (json!({"next_step": "x", "veredictos_obsoletos": ""}), "autoridad"),
        (json!({"next_step": "x", "nonsense": "y"}), "autoridad"),
        (json!({"next_step": "x", "ciclo_de_vida": "cerrado"}), "autoridad"),
        (json!({"cierre_estado": "done"}), "autoridad"),
        (json!({"next_step": "x", "bloqueos": []}), "entrada"),
        (json!({"ultimo_veredicto": "[verificacion:v1] resultado=pasa"}), "entrada"),
        (json!({}), "entrada"),
    ] {
        let refused = update(&scratch, changes).exits(1);
        refused.says(&format!(r#""categoria":"{category}""#));
    }
    let unasked = json!({"work_id": "job", "changes": {"next_step": "x"}}).to_string();
    scratch.run(&["tool", "work_state_update", &unasked]).exits(1).says("refused");
    scratch.tool("write_file", json!({"path": STATE, "content": "mine"})).exits(1).says("refused");
    assert_eq!(picture(&scratch.root), before);
}

#[test]
fn an_id_or_a_symlink_cannot_lead_out_of_the_folder() {
    let scratch = with_item();
    for id in ["../x", "/tmp/x", "..", "a/b", "A", "", &"a".repeat(65)] {
        scratch.run(&["work", "new", id]).exits(2).says("not a valid work id");
        scratch.tool("work_state", json!({"work_id": id})).exits(1).says("ruta");
    }
    by_hand(&scratch, "mv .work ../outside; ln -s ../outside .work");
    let before = picture(&scratch.root.join("../outside"));
    update(&scratch, json!({"next_step": "x"})).exits(1).says("symlink");
    scratch.run(&["work", "new", "other"]).exits(1).says("symlink");
    assert_eq!(picture(&scratch.root.join("../outside")), before);
}

#[test]
fn a_document_of_another_contract_is_refused_untouched() {
    let scratch = with_item();
    let newer = scratch.read(STATE).replace("b9-1", "b9-2");
    scratch.write(STATE, &newer);
    update(&scratch, json!({"next_step": "x"})).exits(1).says("Contract: b9-2");
    scratch.run(&["work", "list"]).exits(0).says("Contract: b9-2");
    assert_eq!(scratch.read(STATE), newer);
}

#[test]
fn updates_at_the_same_moment_are_all_kept() {
    let scratch = with_item();
    let fields = ["done", "pending", "blockers", "next_step", "git_pr_issue"];
    std::thread::scope(|scope| {
        for field in fields {
            let scratch = &scratch;
            scope.spawn(move || update(scratch, json!({field: "kept"})).exits(0));
        }
    });
    assert_eq!(scratch.read(STATE).matches(": kept").count(), fields.len());
}

#[test]
fn marking_a_verdict_obsolete_is_explicit_append_only_and_idempotent() {
    let scratch = with_item();
    let mark =
        || scratch.run(&["work", "obsolete", "job", "--json"]).exits(0).json()["result"].clone();
    assert_eq!(mark(), "sin_verificacion");
    for round in 1..=2 {
        scratch.run(&["work", "verify", "--work", "job", "--auto"]).exits(0);
        assert!(scratch.read(STATE).contains(
            "[verificacion:v1] resultado=pasa; validity=VALID; motivo=tree_coincidente; tree_sha="
        ));
        scratch.run(&["work", "status", "job"]).exits(0).says("tests passing");
        assert_eq!(mark(), "vigente");

        scratch.write("code", format!("good {round}\n"));
        let unmarked = scratch.read(STATE);
        scratch.run(&["work", "status", "--work", "job"]).exits(1).says("changed since the tests");
        assert_eq!(scratch.read(STATE), unmarked);
        assert_eq!([mark(), mark()], ["obsoleto", "obsoleto"]);
        assert_eq!(scratch.read(STATE).matches("[obsoleto:v1]").count(), round);
    }
}
