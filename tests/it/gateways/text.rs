use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use snapcontext::testing::gateway::{
    Command, Work, is_from_github, length, split, title, with_block, wrap,
};
use snapcontext::testing::queue::Kind;

use super::fake::{outside_discord_blocks, outside_github_code};

const AWKWARD: &str = "(`|```|~~~|\n|\r\n| |    |@all|#1|<b>|\\\\|é|😀|\u{200b}|word){0,60}";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn pieces_fit_and_lose_nothing(text in AWKWARD, limit in 2..40usize) {
        let pieces = split(&text, limit);
        prop_assert!(pieces.iter().all(|piece| (1..=limit).contains(&length(piece))));
        prop_assert_eq!(pieces.concat(), text);
    }

    #[test]
    fn no_text_leaves_its_block(text in AWKWARD) {
        let message = with_block("Ours.", &text);
        prop_assert_eq!(outside_github_code(&message), "Ours.");
        let live = outside_discord_blocks(&message);
        prop_assert_eq!(live.trim(), "Ours.");
    }

    #[test]
    fn a_title_is_one_line_that_refers_to_nothing(text in AWKWARD) {
        let title = title(&text);
        prop_assert!(!title.contains('\n') && !title.contains("@a") && !title.contains("#1"));
    }

    #[test]
    fn wrapping_only_adds_line_ends(text in AWKWARD, width in 1..30usize) {
        prop_assert_eq!(wrap(&text, width).replace('\n', ""), text.replace('\n', ""));
    }

    #[test]
    fn a_command_is_what_starts_with_a_slash(text in "[ /]{0,2}(approve|pr|deny|)[ a1é#-]{0,9}") {
        prop_assert_eq!(Command::parse(&text).is_some(), text.trim().starts_with('/'));
    }

    #[test]
    fn no_made_up_signature_holds(signature in "(sha256=|sha1=|)[0-9a-fé+]{0,64}") {
        prop_assert!(!is_from_github("secret", &signature, b"body"));
    }
}

#[test]
fn a_task_keeps_its_lines() {
    let task = Work::Task(Kind::TestLoop, "one\r\n  two".into());
    assert_eq!(Command::parse(" /FIX\r\none\r\n  two\r\n"), Some(Command::Work(task)));
    assert_eq!(Command::parse("/approve"), Some(Command::Misused("approve")));
    assert_eq!(Command::parse("/fixture"), Some(Command::Unknown));
}

/// The digests come from `openssl dgst -hmac secret`.
#[test]
fn both_of_githubs_signatures_hold() {
    let sha256 = "sha256=77325902caca812dc259733aacd046b73817372c777b8d95b402647474516e13";
    for signature in [sha256, "sha1=5d61605c3feea9799210ddcb71307d4ba264225f"] {
        assert!(is_from_github("secret", signature, b"{}"));
        assert!(!is_from_github("secret", &signature[..signature.len() - 2], b"{}"));
    }
}
