use super::*;

const ANSWER: &str = "## Fixed\n\nThe total was **one too low**, because `total` took 1 off the sum of the prices. It now reads:\n\n\
    ```python\ndef total(self):\n    return sum(item.price for item in self.items)\n```\n\n- 合計 is right again 🎉";
const MASKS: &[(&str, &str)] = &[
    (r"(?m)\d+\.\d+\.\d+  /.*?( *│|$)", "VERSION  PROJECT$1"),
    (r"PROJECT +│", "PROJECT │"),
    (r"\(\d+\.\d s\)", "(TIME )"),
    (r"context \d+%", "context N%"),
];

fn script() -> Vec<Turn> {
    let read = Turn::call("read_file", json!({"path": "notes.txt"})).saying("I will look first.");
    vec![read, fix(), Turn::text(ANSWER)]
}

#[test]
#[ignore = "needs tmux and the OS sandbox"]
fn the_main_screens_look_as_they_did() {
    for (view, size) in
        [("chat", (80, 24)), ("chat", (200, 50)), ("tui", (80, 24)), ("tui", (200, 50))]
    {
        let (_server, scratch) = setup(script());
        let name = |screen: &str| format!("{view}-{screen}-{}x{}", size.0, size.1);
        let command =
            format!("clear; snapcontext {view} --test-command 'grep -c total shop/cart.py'");
        let tmux = open(&scratch, size, &command);
        tmux.sees("native sandbox").matches(&name("start"), MASKS);
        tmux.say("fix the cart total").sees("[y] yes").matches(&name("approval"), MASKS);
        tmux.press("y").sees("🎉");
        tmux.sees("tests passing").sees(IDLE).matches(&name("done"), MASKS);
        tmux.say("/undo").sees("changed since the tests");
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_panes_answer_to_keyboard_and_mouse() {
    let mut script = script();
    script.push(Turn::text(&(0..100).map(|item| format!("- item {item}.\n")).collect::<String>()));
    let (_server, scratch) = setup(script);
    let tmux = open(&scratch, (80, 30), "snapcontext --tui --no-confirm");
    let mouse = |button: u8, text: &str| {
        let screen = tmux.sees(text).screen();
        let (row, line) = (1..).zip(screen.lines()).find(|(_, line)| line.contains(text)).unwrap();
        tmux.write(&format!("\x1b[<{button};{};{row}M", line.find(text).unwrap() + 1))
    };
    tmux.say("fix the cart total").sees("🎉").sees(IDLE);
    mouse(0, "read_file").sees("zebra crossing");
    tmux.press("M-Up M-Up M-Up Enter").loses("zebra crossing");
    tmux.press("Tab").sees("read by the model");
    mouse(0, "Diff").sees("12 +").loses("read by the model");
    tmux.press("F1").say("list").sees("item 99.");
    mouse(64, "item 99.").loses("item 99.").sees("more below");
    tmux.press("PageUp PageUp PageUp PageUp PageUp").sees("> fix the cart total");
    tmux.press("C-End").sees("item 99.").press("C-t").loses("Files");
    tmux.until("the scrollback", |tmux| tmux.everything().matches("item 50.").count() == 1);
}

#[test]
#[ignore = "needs tmux and the OS sandbox"]
fn a_plan_is_approved_fills_its_pane_and_is_undone_as_one_turn() {
    let step = |id: &str, needs: &[&str]| json!({"id": id, "task": format!("make {id}"), "depends_on": needs, "check": format!("test -e {id}")});
    let plan = json!({"steps": [step("roof", &[]), step("tiles", &["roof"])]}).to_string();
    let make =
        |id| [Turn::call("write_file", json!({"path": id, "content": "x\n"})), Turn::text("Made.")];
    let script = [&[Turn::text(&plan)][..], &make("roof"), &make("tiles"), &[Turn::text("Heard.")]];
    let (server, scratch) = setup(script.concat());
    let tmux = open(&scratch, (160, 50), "snapcontext --tui --no-confirm");
    tmux.say("/plan build a house").sees("Run this plan?").sees("pending  tiles make tiles");
    tmux.press("y")
        .sees("done     tiles make tiles")
        .sees(IDLE)
        .say("and?")
        .sees("Heard.")
        .sees(IDLE);
    assert!(scratch.root.join("tiles").exists() && sent(&server, 5).contains("done: make tiles"));
    tmux.say("/undo").say("/undo").sees("Restored roof, tiles");
    assert!(!scratch.root.join("roof").exists());
}
