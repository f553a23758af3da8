//! The rules that only Windows applies.

use std::io;
use std::time::Duration;

use snapcontext::testing::platform::decode_lines;
use snapcontext::testing::workspace::{bash_beside, redirects_to_nul, retry_while_locked};

use crate::support::Scratch;

#[test]
fn a_locked_file_is_tried_for_two_seconds_and_then_reported() {
    let outcome = |code: i32, failures: usize| {
        let (mut errors, mut slept) = (vec![code; failures], Duration::ZERO);
        let mut attempt =
            || errors.pop().map_or(Ok(()), |it| Err(io::Error::from_raw_os_error(it)));
        let ended = retry_while_locked(&mut attempt, &mut |pause| slept += pause);
        (ended.err().and_then(|error| error.raw_os_error()), slept.as_millis())
    };
    assert_eq!(outcome(32, 2), (None, 50));
    assert_eq!(outcome(32, 99), (Some(32), 2_000));
    assert_eq!(outcome(2, 1), (Some(2), 0));
}

#[test]
fn the_shell_is_gits_own_bash_and_nul_is_not_a_file() {
    let disk = Scratch::new(&[("Git/bin/bash.exe", "")]);
    for git in ["Git/cmd/git.exe", "Git/bin/git.exe", "Git/mingw64/bin/git.exe"] {
        assert_eq!(bash_beside(&disk.root.join(git)), Some(disk.root.join("Git/bin/bash.exe")));
    }
    assert_eq!(bash_beside(&disk.root.join("shims/git.exe")), None);
    assert!(
        ["a > nul", "a 2>NUL && b", "(a >>'nul')", "a &>nul;b"].into_iter().all(redirects_to_nul)
    );
    assert!(
        !["a > /dev/null", "a > null", "echo nul", "a > nul_x"].into_iter().any(redirects_to_nul)
    );
}

#[test]
fn output_may_mix_utf8_with_the_legacy_code_page() {
    let japanese = |line: &[u8]| encoding_rs::SHIFT_JIS.decode(line).0.into_owned();
    let output = ["año\r\n".as_bytes(), b"\x95\x5C\x8E\xA6\r\n", "🎉".as_bytes()].concat();
    assert_eq!(decode_lines(&output, japanese), "año\r\n表示\r\n🎉");
}
