use std::path::Path;

use proptest::prelude::*;

use super::*;

/// A file in each language with an import, a type that inherits, and a method that makes a call.
const SAMPLES: [(&str, &str); 16] = [
    (
        "a.py",
        "from lib.base import Base\nclass Cart(Base):\n    @cached\n    def total(self):\n        return store.price(1)\n",
    ),
    (
        "a.js",
        "import { Base } from './base';\nclass Cart extends Base {\n  total() {\n    return store.price(1);\n  }\n}\n",
    ),
    (
        "a.ts",
        "import { Base } from './base';\nexport class Cart extends Base<number> {\n  total(): number {\n    return store.price(1);\n  }\n}\n",
    ),
    (
        "a.tsx",
        "import { Base } from './base';\nclass Cart extends Base {\n  total = () => <b>{store.price(1)}</b>;\n}\n",
    ),
    (
        "a.rs",
        "use lib::base::Base;\nimpl<T> Base for Cart<T> {\n    fn total(&self) -> u32 {\n        store.price(1)\n    }\n}\n",
    ),
    (
        "a.go",
        "package a\nimport \"lib/base\"\ntype Cart struct {\n\tBase\n}\nfunc (c *Cart) total() int {\n\treturn store.price(1)\n}\n",
    ),
    (
        "A.java",
        "import lib.base.Base;\nclass Cart extends Base {\n  int total() {\n    return store.price(1);\n  }\n}\n",
    ),
    (
        "a.kt",
        "import lib.base.Base\nclass Cart : Base() {\n  fun total(): Int {\n    return store.price(1)\n  }\n}\n",
    ),
    ("a.c", "#include \"base.h\"\nstatic int *total(void)\n{\n\treturn store->price(1);\n}\n"),
    (
        "a.cpp",
        "#include <base.h>\nclass Cart : public Base {};\nint Cart::total() {\n  return store.price(1);\n}\n",
    ),
    (
        "a.cs",
        "using lib.@base;\nnamespace Shop {\nclass Cart : Base {\n  int total() {\n    return store.price(1);\n  }\n}\n}\n",
    ),
    ("a.rb", "require 'base'\nclass Cart < Base\n  def total\n    store.price(1)\n  end\nend\n"),
    (
        "a.php",
        "<?php\nuse lib\\base\\Base;\nclass Cart extends Base {\n  function total() {\n    return store::price(1);\n  }\n}\n",
    ),
    (
        "a.swift",
        "import base\nclass Cart: Base {\n  func total() -> Int {\n    return store.price(1)\n  }\n}\n",
    ),
    (
        "a.dart",
        "import 'base.dart';\nclass Cart extends Base {\n  int total() {\n    return store.price(1);\n  }\n}\n",
    ),
    ("a.sh", "source ./base.sh\ntotal() {\n  price 1\n}\n"),
];

#[test]
fn every_grammar_yields_definitions_calls_imports_and_bases() {
    for (name, text) in SAMPLES {
        let path = Path::new(name);
        assert_eq!(syntax_errors(path, text), [], "{name}");
        let facts = facts(path, text).unwrap();
        let has_classes = !matches!(name, "a.c" | "a.sh");
        let expected = if has_classes { "Cart.total" } else { "total" };
        let total = facts.definitions.iter().position(|it| it.qualified_name == expected);
        assert!(facts.definitions[total.expect(name)].signature.contains("total"), "{name}");
        let call = facts.references.iter().find(|it| it.name == "price").expect(name);
        assert_eq!((call.is_call, call.enclosing), (true, total), "{name}");
        assert_eq!(call.receiver.as_deref(), (name != "a.sh").then_some("store"), "{name}");
        assert!(matches!(&facts.imports[..], [only] if only.module.contains("base")), "{name}");
        let cart = facts.definitions.iter().find(|it| it.name == "Cart");
        assert_eq!(cart.map(|it| it.bases.join(",")), has_classes.then(|| "Base".into()), "{name}");
    }
}

#[test]
fn broken_source_is_reported_and_still_read() {
    let text = "def good():\n    return 1\n\ndef bad(:\n    pass\n";
    assert_eq!(syntax_errors(Path::new("a.py"), text)[0].line, 4);
    assert_eq!(outline(Language::Python, text).unwrap()[0].name, "good");
    assert_eq!(syntax_errors(Path::new("a.unknown"), text), []);
}

#[track_caller]
fn check_imports(name: &str, text: &str, expected: &[&str]) {
    let imports = facts(Path::new(name), text).unwrap().imports;
    let show = |it: Import| {
        format!(
            "{} {} {}",
            it.module,
            it.name.unwrap_or("-".into()),
            it.alias.unwrap_or("-".into())
        )
    };
    assert_eq!(imports.into_iter().map(show).collect::<Vec<_>>(), expected);
}

#[test]
fn imports_keep_their_names_and_aliases() {
    check_imports(
        "a.py",
        "import a.b as c\nfrom . import (d,  # why\n  e as f)\n",
        &["a.b - c", ". d -", ". e f"],
    );
    check_imports("a.rs", "use a::{self, b::{c as d, *}};", &["a - -", "a::b c d", "a::b * -"]);
    check_imports(
        "a.js",
        "import a, { b as c } from 'm';\nconst { d: e } = require('n');",
        &["m b c", "m default a", "n d e"],
    );
    check_imports("a.ts", "export * from './x';\nexport const from = 'y';", &["./x * -"]);
}

/// The outline reads a skeleton, and must agree with a parse of the whole text.
#[track_caller]
fn check_outline(language: Language, text: &str) {
    let places = |definitions: Vec<Definition>| -> Vec<_> {
        definitions.into_iter().map(|it| (it.qualified_name, it.start_line, it.end_line)).collect()
    };
    let whole = extract(language, text, Depth::Outline).unwrap().definitions;
    assert_eq!(places(outline(language, text).unwrap()), places(whole), "{text}");
}

#[test]
fn a_skeleton_has_the_outline_of_its_source() {
    for (name, text) in SAMPLES {
        check_outline(Language::of_path(Path::new(name)).unwrap(), text);
    }
    check_outline(
        Language::C,
        "int a(void) {\n\tb();\n\t}\nint c(void)\n{\nout:\n\treturn 1;\n}\n",
    );
    check_outline(Language::Go, "package a\nfunc a() {\n\tb(`\n}\n`)\n}\nfunc c() {}\n");
}

fn python_program() -> impl Strategy<Value = String> {
    let statement = prop::sample::select(vec![
        "x = 1",
        "y = '''\ndef no():\n'''",
        "z = (\n1,\n)",
        "w = 1 + \\\n2",
        "s = '#(' + \"\\\"\"",
        "f()  # it's (",
        "\n# margin\n@u = 2",
    ]);
    let function =
        (any::<bool>(), prop::collection::vec(statement, 1..4)).prop_map(|(is_method, body)| {
            let (head, margin) = if is_method {
                ("class A:\n  def f(\n    a,\n  ):", "    ")
            } else {
                ("def g():", "  ")
            };
            let lines = body.iter().map(|line| format!("{margin}{}\n", line.replace('@', margin)));
            format!("{head}\n{}\n", lines.collect::<String>())
        });
    prop::collection::vec(function, 1..5).prop_map(|functions| functions.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn python_skeletons_agree_with_the_parser(text in python_program()) {
        check_outline(Language::Python, &text);
    }

    #[test]
    fn damaged_source_never_panics(sample in 0..SAMPLES.len(), at in 0..120_usize, junk in "[ -~é漢\n]{0,12}") {
        let (name, text) = SAMPLES[sample];
        let at = at.min(text.len());
        let damaged = format!("{}{junk}{}", &text[..at], &text[text.len().min(at + 3)..]);
        let lines = damaged.lines().count() as u32;
        let mut definitions = facts(Path::new(name), &damaged).unwrap().definitions;
        definitions.extend(outline(Language::of_path(Path::new(name)).unwrap(), &damaged).unwrap());
        prop_assert!(definitions.iter().all(|it| it.start_line <= it.end_line && it.end_line <= lines));
    }
}
