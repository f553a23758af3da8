//! Random steps and user changes. A twin folder gets the user's changes alone, and is what the
//! project must equal once every step is undone.

use std::os::unix::fs::{PermissionsExt, symlink};

use fastrand::Rng;
use snapcontext::testing::undo::Target;

use super::*;

/// Some lie inside others, so that files, links and folders take each other's places.
const AGENTS: [&str; 7] = ["a", "b é", "d", "d/x", "d/e", "d/e/y", "both/agent"];
const USERS: [&str; 4] = ["u", "mine", "mine/v", "both/user"];

#[test]
fn undoing_all_steps_restores_every_byte_and_keeps_the_users_changes() {
    (0..12).for_each(check);
}

#[test]
#[ignore = "slow"]
fn slow_undoing_all_steps_with_many_seeds() {
    (12..500).for_each(check);
}

fn check(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let shared: String = (0..12).map(|line| format!("line {line}\n")).collect();
    let files = [("a", "a\r\n"), ("d/x", "x"), ("u", "u\n"), ("both/text", &shared)];
    let (scratch, twin) = (Scratch::repository(&files), Scratch::new(&files));
    by_hand(&scratch, "echo staged > u; git add u; echo u > u");
    let git = picture(&scratch.root.join(".git"));

    let mut ids = Vec::new();
    let mut run = recorder(&scratch);
    for turn in 0..25 {
        let text = format!("turn {turn}");
        match random.u8(..10) {
            0..2 => {
                let change = random.fork();
                [&scratch, &twin]
                    .iter()
                    .for_each(|it| mutate(&it.root, &USERS, &mut change.clone()));
            }
            2 => [&scratch, &twin].iter().for_each(|it| set_line(it, 11, &text)),
            3..5 => {
                let (scope, line) = (Scope::Files(vec!["both/text".into()]), random.usize(..4) * 2);
                ids.extend(record(&run, scope, || set_line(&scratch, line, &text)));
            }
            5..9 => ids.extend(record(&run, Scope::Tree, || {
                (0..3).for_each(|_| mutate(&scratch.root, &AGENTS, &mut random));
            })),
            _ => run = recorder(&scratch),
        }
        assert!(picture(&scratch.root.join(".git")) == git, "seed {seed}");
    }
    drop(run);

    let changed = picture(&scratch.root);
    let undo = |ids: Vec<u64>| {
        let reverted = recorder(&scratch).revert(&Target::Steps(ids));
        reverted.unwrap_or_else(|error| panic!("seed {seed}: {error:#}")).step.id
    };
    let all_at_once = undo(ids.clone());
    assert_eq!(picture(&scratch.root), picture(&twin.root), "seed {seed}");
    undo(vec![all_at_once]);
    assert_eq!(picture(&scratch.root), changed, "seed {seed}");
    for id in ids.iter().rev() {
        scratch.run(&["revert", &id.to_string()]).exits(0);
    }
    assert_eq!(picture(&scratch.root), picture(&twin.root), "seed {seed}");
    assert!(picture(&scratch.root.join(".git")) == git, "seed {seed}");
}

fn set_line(scratch: &Scratch, number: usize, text: &str) {
    let old = scratch.read("both/text");
    let lines = old.lines().enumerate().map(|(at, line)| if at == number { text } else { line });
    scratch.write("both/text", lines.collect::<Vec<_>>().join("\n") + "\n");
}

/// Like a careless shell command, it may fail.
fn mutate(root: &Path, names: &[&str], random: &mut Rng) {
    let [path, other] = [(); 2].map(|()| root.join(random.choice(names).unwrap()));
    let bytes: Vec<u8> = (0..random.usize(..6)).map(|_| random.u8(..)).collect();
    let remove = || fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    let _ = match random.u8(..8) {
        0 | 1 if !path.is_symlink() => fs::write(&path, bytes),
        2 => remove(),
        3 => fs::rename(&path, other),
        4 if !path.is_symlink() => {
            let mode = random.choice([0o700, 0o755, 0o750]).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(mode))
        }
        5 => remove().or(Ok(())).and_then(|()| symlink("/nowhere/at/all", &path)),
        6 => remove().or(Ok(())).and_then(|()| fs::create_dir_all(&path)),
        _ => remove().or(Ok(())).and_then(|()| fs::write(&path, bytes)),
    };
}
