use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::workspace::text::decode;

fn edit_bytes(bytes: &[u8], old: &str, new: &str, scope: Scope) -> Result<Vec<u8>, EditError> {
    apply(bytes, &decode(bytes).unwrap(), Edit { old, new, scope }).map(|edited| edited.bytes)
}

#[track_caller]
fn check(text: &str, old: &str, new: &str, expected: &str) {
    let after = edit_bytes(text.as_bytes(), old, new, Scope::Unique);
    assert_eq!(after.map(|bytes| String::from_utf8(bytes).unwrap()), Ok(expected.to_owned()));
}

#[track_caller]
fn refuse(text: &str, old: &str, new: &str, reason: &str) {
    let error = edit_bytes(text.as_bytes(), old, new, Scope::Unique).unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn new_lines_take_the_ends_of_the_old() {
    check("a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n");
    check("a\r\nb\r\n", "\nb", "", "a\r\n");
    check("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    check("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n");
    check("a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\n");
    check("a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", "b\nc\r\n");
    check("a\r\nb\nc\r\n", "a\nb\nc\n", "a\nx\ny\nb\nc\n", "a\r\nx\ny\nb\nc\r\n");
    check("10%\r50%\nx\n", "x", "y\nz", "10%\r50%\ny\nz\n");
    check("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n");
}

#[test]
fn a_pasted_mark_is_not_doubled() {
    check("\u{feff}a\n", "\u{feff}a", "\u{feff}b", "\u{feff}b\n");
    check("\u{feff}a\n", "a", "\u{feff}b", "\u{feff}b\n");
}

#[test]
fn bytes_that_do_not_round_trip_survive() {
    let edit = |bytes: &[u8], old, new| edit_bytes(bytes, old, new, Scope::Unique);
    assert_eq!(edit(b"\xFE\xFF\xD8\x00\0a\0b", "b", "é").unwrap(), b"\xFE\xFF\xD8\x00\0a\0\xE9");
    assert_eq!(edit(b"\xC3\xA9 \xFF x", "x", "ñ").unwrap(), b"\xC3\xA9 \xFF \xC3\xB1");
    assert_eq!(edit(b"\x95\x5C\x8E\xA6 \x87\x90 a", "表示", "示").unwrap(), b"\x8E\xA6 \x87\x90 a");
    assert_eq!(edit(b"caf\xE9\n", "café", "déjà").unwrap(), b"d\xE9j\xE0\n");
    assert_eq!(edit(b"# coding: latin-1\nx\n", "x", "é").unwrap(), b"# coding: latin-1\n\xE9\n");
    let error = edit(b"caf\xE9 noir\n", "noir", "a → b").unwrap_err();
    assert_eq!(error.to_string(), "the file's encoding, windows-1252, cannot hold '→'");
}

#[test]
fn indentation_follows_the_file() {
    check("\ta\n\tb\n", "a\nb", "a\n    c\nb", "\ta\n\t\tc\n\tb\n");
    check("\tif a\n", "        if a", "        if a\n            b", "\tif a\n\t\tb\n");
    check("x\n  a\n    b\n", "\ta\n\t\tb", "\ta\n\t\t\tc", "x\n  a\n      c\n");
    check("a\n  b\nc\n", "    a\n      b\n", "    a\n\n      d\n", "a\n\n  d\nc\n");
    check("\t\ta\n\t\tb\n", "\ta\n\tb", "\ta(\n\t     c)", "\t\ta(\n\t\t     c)\n");
    check("\tx = f(\n\t\t1)\n", "f(\n        1)", "g(\n        2)", "\tx = g(\n\t\t2)\n");
    check("    a\n    b\n", "a\n", "", "    b\n");
    check("\ta\n", "a", "a\n    b", "\ta\n    b\n");
    refuse("  if a:\n    b\n", "if a:\nb", "c", "not found");
    refuse("\treturn 10\n", "    return 1", "    return 2", "not found");
    refuse("a\nb\n", "    a\n    b", "    a\nc", "cannot be shifted");
}

#[test]
fn blanks_and_the_last_newline() {
    check("a \nb\t\nc \n", "a\nb\n", "x  \n", "x  \nc \n");
    check("a\nb\n", "a  ", "x", "x\nb\n");
    check("a\n  \nb\n", "a\n\nb", "c", "c\n");
    check("a\nb", "b\n", "c\n", "a\nc");
    check("a # x\nb\n", " # x", "", "a\nb\n");
    refuse("ab\n", "a ", "x", "not found");
}

#[test]
fn typography_is_folded_and_kept() {
    check("s = 'don’t go'\n", "don't go", "don't stay", "s = 'don’t stay'\n");
    check("say \"a\"\n", "\"a\"", "“a”", "say “a”\n");
    refuse("say “a”\n", "\"a\"", "“a”", "already");
    refuse("“a”\n„a“\n", "\"a\"", "b", "lines 1, 2");
}

#[test]
fn only_numbers_in_sequence_are_stripped() {
    check("a\n\nb\n", "1: a\n2:\n3: b", "1: a\nx\n2: 404: y", "a\nx\n404: y\n");
    check("1: a\n2: b\n", "1: a\n2: b", "1: c\n2: d", "1: c\n2: d\n");
    check("a\r\nb\r\n", "9\ta\n10\tb\n", "c\n", "c\r\n");
    refuse("a\nb\n", "1: a\n3: b", "c", "not found");
    refuse("3: a\n", "2: a", "2: b", "not found");
}

#[test]
fn doubt_is_refused() {
    refuse("aaa", "aa", "b", "lines 1, 1");
    refuse("  a\n  b\n\ta\n\tb\n", "a\nb", "c", "lines 1, 3");
    refuse("x\ny\nz\ntimeout = 30\n", "timeout = 60", "c", "4\ttimeout = 30");
    refuse("begin\n  one\nfinish\n", "begin\n  two\nfinish", "c", "2\t  one");
    assert_eq!(edit_bytes(b"aaaaa", "aa", "aaa", Scope::All).unwrap(), b"aaaaaaa");
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..<_>::default()
    }
}

fn scraps(most: usize) -> impl Strategy<Value = String> {
    let scraps =
        ["a", "b", " ", "  ", "\t", "\n", "\n", "\r\n", "\r", "'", "’", "\u{a0}", "1: ", "😀"];
    prop::collection::vec(prop::sample::select(scraps.to_vec()), 0..most)
        .prop_map(|all| all.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_edit_is_refused_or_keeps_what_surrounds_it(
        text in scraps(24), old in scraps(6), new in scraps(6), all: bool,
    ) {
        let text = format!("<{text}>");
        let scope = if all { Scope::All } else { Scope::Unique };
        if let Ok(after) = edit_bytes(text.as_bytes(), &old, &new, scope) {
            let after = String::from_utf8(after).unwrap();
            prop_assert!(after != text && after.starts_with('<') && after.ends_with('>'));
        }
    }

    #[test]
    fn bytes_outside_an_edit_never_change(
        head in prop::collection::vec(32_u8.., 0..30), tail in prop::collection::vec(32_u8.., 0..30),
    ) {
        let file = |middle: &[u8]| [b"x", &head[..], b"\n", middle, b"\n", &tail[..]].concat();
        prop_assert_eq!(edit_bytes(&file(b"<old>"), "<old>", "[a]", Scope::Unique), Ok(file(b"[a]")));
    }

    #[test]
    fn a_misquoted_block_lands_as_if_quoted_exactly(
        depths in prop::collection::vec(0_usize..3, 2..6),
        base in 1_usize..3,
        unit in prop::sample::select(vec!["\t", "  ", "    "]),
        end in prop::sample::select(vec!["\n", "\r\n"]),
        utf16: bool,
    ) {
        let block = |word: &str, base: usize, end: &str| -> String {
            let line = |(n, depth)| format!("{}{word}{n}{end}", unit.repeat(base + depth));
            depths.iter().enumerate().map(line).collect()
        };
        let format = Format { encoding: if utf16 { encoding_rs::UTF_16LE } else { encoding_rs::UTF_8 }, bom: utf16 };
        let file = |word| format.encode(&format!("é{end}{}{unit}z", block(word, base, end))).unwrap();
        let after = edit_bytes(&file("old"), &block("old", 0, " \n"), &block("new", 0, "\n"), Scope::Unique);
        prop_assert_eq!(after, Ok(file("new")));
    }
}
