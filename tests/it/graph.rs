//! `snapcontext graph` and the `code_graph` tool, with no language server.

use serde_json::{Value, json};

use crate::support::Scratch;

fn ask(scratch: &Scratch, arguments: &[&str]) -> Value {
    scratch.run(&[&["graph", "--json"], arguments].concat()).exits(0).json()
}

/// One end of each edge, sorted, with `?` after those that rest on a name alone.
fn ends(answer: &Value, end: &str) -> Vec<String> {
    let describe = |edge: &Value| {
        let mark = if edge["evidence"] == "name_match" { "?" } else { "" };
        format!("{}{mark}", edge[end].as_str().unwrap())
    };
    let mut ends: Vec<_> = answer["edges"].as_array().unwrap().iter().map(describe).collect();
    ends.sort();
    ends.dedup();
    ends
}

/// The first file defines `Store.save` or `save`, and the second a namesake. In the third, `run`
/// calls the first, which only imports, scopes or declared types can tell.
#[track_caller]
fn check_language(name: &str, files: &[(&str, &str)]) {
    let scratch = Scratch::new(files);
    let key = |file: usize| {
        let found = ask(&scratch, &["definition", &format!("{}::{name}", files[file].0)]);
        found["subjects"][0].as_str().unwrap().to_owned()
    };
    let (right, wrong) = (key(0), key(1));
    let callers = ends(&ask(&scratch, &["callers", &right]), "from");
    let [caller] = &callers[..] else { panic!("{right}: {callers:?}") };
    assert!(
        caller.starts_with(files[2].0) && caller.to_lowercase().ends_with("run"),
        "{right}: {caller}"
    );
    assert_eq!(ends(&ask(&scratch, &["callers", &wrong]), "from"), [""; 0], "{wrong}");
    let callees = ends(&ask(&scratch, &["callees", caller]), "to");
    assert!(callees.contains(&right) && !callees.concat().contains(&wrong), "{right}: {callees:?}");
}

#[test]
fn python_and_scripts_resolve_through_imports() {
    let class = "class Store:\n    def save(self): pass\n";
    check_language(
        "Store.save",
        &[
            ("src/pkg/a.py", class),
            ("src/pkg/b.py", class),
            (
                "app.py",
                "from pkg import Shelf\nclass App:\n    def __init__(self):\n        self.s = Shelf()\n    def run(self):\n        self.s.save()\n",
            ),
            ("src/pkg/__init__.py", "from .a import Store as Shelf\n"),
        ],
    );
    let class = "export default class Store { save(): void {} }\n";
    check_language(
        "Store.save",
        &[
            ("src/a/index.ts", class),
            ("src/b.ts", class),
            (
                "src/app.tsx",
                "import Shelf from '@/a';\nexport class App {\n  constructor(private s: Shelf) {}\n  run() { this.s.save(); }\n}\n",
            ),
        ],
    );
    let function = "function save() {}\nmodule.exports = { save };\n";
    check_language(
        "save",
        &[
            ("a.js", function),
            ("b.js", function),
            ("app.js", "const { save: keep } = require('./a');\nfunction run() { keep(); }\n"),
        ],
    );
    let class = "class Store\n  def save\n  end\nend\n";
    check_language(
        "Store.save",
        &[
            ("lib/a.rb", class),
            ("lib/b.rb", class),
            ("app.rb", "require_relative 'lib/a'\ndef run\n  s = Store.new\n  s.save\nend\n"),
        ],
    );
    check_language(
        "save",
        &[
            ("lib/a.sh", "save() { :; }\n"),
            ("lib/b.sh", "save() { :; }\n"),
            ("app.sh", "source \"$HERE/lib/a.sh\"\nrun() {\n  save x\n}\n"),
        ],
    );
    let class = "class Store { void save() {} }\n";
    check_language(
        "Store.save",
        &[
            ("lib/a.dart", class),
            ("lib/b.dart", class),
            (
                "bin/app.dart",
                "import 'package:shop/a.dart';\nvoid run() {\n  final s = Store();\n  s.save();\n}\n",
            ),
            ("pubspec.yaml", "name: shop\n"),
        ],
    );
}

#[test]
fn compiled_languages_resolve_through_modules_and_types() {
    let item = "pub struct Store;\nimpl Store {\n    pub fn open() -> Option<Self> { None }\n    pub fn save(&self) {}\n}\n";
    check_language(
        "Store.save",
        &[
            ("src/disk/a.rs", item),
            ("src/b.rs", item),
            (
                "tests/app.rs",
                "use my_shop::disk::{self, Store};\nfn run() {\n    let s = Store::open().unwrap();\n    s.save();\n}\n",
            ),
            ("src/lib.rs", "mod b;\npub mod disk;\n"),
            ("src/disk/mod.rs", "mod a;\npub use self::a::Store;\n"),
            ("Cargo.toml", "[package]\nname = \"my-shop\"\n"),
        ],
    );
    let item = "type Store struct{}\nfunc (s *Store) Save() {}\n";
    check_language(
        "Store.Save",
        &[
            ("a/a.go", &format!("package a\n{item}")),
            ("b/b.go", &format!("package b\n{item}")),
            (
                "main.go",
                "package main\nimport \"example.com/shop/a\"\nfunc run() {\n\ts := a.New()\n\ts.Save()\n}\n",
            ),
            ("a/new.go", "package a\nfunc New() *Store { return nil }\n"),
            ("go.mod", "module example.com/shop\n"),
        ],
    );
    check_language(
        "save",
        &[
            ("a.c", "int save(void) { return 0; }\n"),
            ("b.c", "static int save(void) { return 1; }\n"),
            ("app.c", "#include \"a.h\"\nint run(void) { return save(); }\n"),
            ("a.h", "int save(void);\n"),
        ],
    );
    check_language(
        "save",
        &[
            ("a.cpp", "#include \"a.hpp\"\nvoid Store::save() {}\n"),
            ("b.cpp", "class Cache { void save() {} };\n"),
            ("app.cpp", "#include \"a.hpp\"\nvoid run(shop::Store *s) { s->save(); }\n"),
            ("a.hpp", "namespace shop {\nclass Store { public: void save(); };\n}\n"),
        ],
    );
    check_language(
        "save",
        &[
            ("A.swift", "class Store {\n  func save() {}\n}\n"),
            ("B.swift", "class Cache {\n  func save() {}\n}\n"),
            ("App.swift", "func run(with s: Store) {\n  s.save()\n}\n"),
        ],
    );
}

#[test]
fn namespaced_languages_resolve_through_packages_and_bases() {
    let class = "public class Store { public void save() {} }\n";
    check_language(
        "Store.save",
        &[
            ("x/a/Store.java", &format!("package x.a;\n{class}")),
            ("x/b/Store.java", &format!("package x.b;\n{class}")),
            (
                "x/App.java",
                "package x;\nimport x.a.*;\nclass App extends Store {\n  void run() { save(); }\n}\n",
            ),
        ],
    );
    let item = "class Store {\n  fun save() {}\n}\n";
    check_language(
        "Store.save",
        &[
            ("a.kt", &format!("package x.a\n{item}")),
            ("b.kt", &format!("package x.b\n{item}")),
            (
                "app.kt",
                "package x\nimport x.a.Store\nclass App(private val s: Store) {\n  fun run() {\n    s.save()\n  }\n}\n",
            ),
        ],
    );
    check_language(
        "Store.save",
        &[
            ("A.cs", &format!("namespace X.A;\n{class}")),
            ("B.cs", &format!("namespace X.B;\n{class}")),
            (
                "App.cs",
                "using X.A;\nclass App {\n  private readonly Store _s;\n  void Run() { _s.save(); }\n}\n",
            ),
        ],
    );
    let item = "class Store { function save() {} }\n";
    check_language(
        "Store.save",
        &[
            ("a.php", &format!("<?php\nnamespace X\\A;\n{item}")),
            ("b.php", &format!("<?php\nnamespace X\\B;\n{item}")),
            ("app.php", "<?php\nuse X\\A\\Store;\nfunction run(Store $s) { $s->save(); }\n"),
        ],
    );
}

fn shop() -> Scratch {
    Scratch::repository(&[
        ("shop/__init__.py", ""),
        (
            "shop/tax.py",
            "import math\n\ndef rate():\n    \"\"\"The share that is owed.\"\"\"\n    return math.e\n",
        ),
        (
            "shop/cart.py",
            "from . import tax\n\nclass Cart:\n    def total(self):\n        return tax.rate()\n\nclass Gift(Cart):\n    def wrap(self):\n        return self.total()\n",
        ),
        (
            "shop/other.py",
            "def shadow(rate):\n    return rate()\n\ndef loose(thing):\n    return thing.total()\n",
        ),
        (
            "tests/test_cart.py",
            "from shop.cart import Gift\n\ndef test_wrap():\n    assert Gift().wrap()\n\ndef test_nothing():\n    pass\n",
        ),
    ])
}

#[test]
fn a_guess_is_marked_and_a_shadowed_name_is_no_use() {
    let shop = shop();
    assert_eq!(ends(&ask(&shop, &["references", "rate"]), "from"), ["shop/cart.py::Cart.total"]);
    let callers = ends(&ask(&shop, &["callers", "shop.cart.Cart.total"]), "from");
    assert_eq!(callers, ["shop/cart.py::Gift.wrap", "shop/other.py::loose?"]);
    shop.tool("code_graph", json!({"operation": "callers", "target": "total"}))
        .says("shop/other.py:5 loose calls Cart.total (shop/cart.py:4) [name match]");

    shop.write("shop/new.py", "from .tax import *\nrate()\n");
    assert!(ends(&ask(&shop, &["callers", "rate"]), "from").contains(&"shop/new.py".into()));
}

#[test]
fn a_variable_is_trusted_only_as_far_as_its_bindings_agree() {
    let code = "mod diff { pub fn make() {} }\nstruct A;\nstruct B;\n\
                impl A { fn new() -> Self { A } fn go(&self) {} }\n\
                fn path() { let diff = diff::make(); }\n\
                fn twice(x: B) { let x = A::new(); x.go(); }\n";
    let scratch = Scratch::new(&[("lib.rs", code)]);
    assert_eq!(ends(&ask(&scratch, &["callers", "make"]), "from"), ["lib.rs::path"]);
    assert_eq!(ends(&ask(&scratch, &["callers", "go"]), "from"), ["lib.rs::twice?"]);
}

#[test]
fn imports_are_followed_through_a_package_and_guessed_through_an_alias() {
    let scratch = Scratch::new(&[
        ("__init__.py", "from .tax import rate\n"),
        ("tax.py", "def rate(): pass\n"),
        ("cart.py", "from project import rate\nrate()\n"),
        ("web/money.ts", "export function round() {}\n"),
        ("web/page.ts", "import { round } from '@shared/money';\nround();\n"),
    ]);
    let importers = ask(&scratch, &["imports", "tax.py", "--direction", "in"]);
    assert_eq!(ends(&importers, "from"), ["__init__.py", "cart.py"]);
    assert_eq!(ends(&ask(&scratch, &["callers", "round"]), "from"), ["web/page.ts?"]);
}

#[test]
fn impact_follows_depth_direction_and_kinds_to_the_tests() {
    let shop = shop();
    let test =
        json!([{"key": "tests/test_cart.py::test_wrap", "depth": 3, "evidence": "resolved"}]);
    assert_eq!(ask(&shop, &["impact", "rate"])["tests"], test);
    assert_eq!(ask(&shop, &["impact", "rate", "--depth", "2"])["tests"], json!([]));
    let outwards = ask(&shop, &["impact", "Gift.wrap", "--direction", "out", "--kinds", "calls"]);
    assert_eq!(ends(&outwards, "to"), ["shop/cart.py::Cart.total", "shop/tax.py::rate"]);
    assert_eq!(
        ends(&ask(&shop, &["impact", "Cart", "--kinds", "inherits"]), "from"),
        ["shop/cart.py::Gift"]
    );
    assert_eq!(ask(&shop, &["path", "test_wrap", "rate"])["edges"].as_array().unwrap().len(), 3);
    shop.run(&["graph", "impact", "rate", "--depth", "7"]).exits(2).says("from 1 to 6");

    shop.run(&["graph", "impact"]).exits(2).says("no uncommitted code");
    shop.write("shop/tax.py", "def rate():\n    return 2\n");
    assert_eq!(ask(&shop, &["impact"])["tests"], test);
}

#[test]
fn imports_cards_and_the_original_tool_names_answer() {
    let shop = shop();
    assert_eq!(ends(&ask(&shop, &["imports", "cart.py"]), "to"), ["shop/tax.py"]);
    assert_eq!(
        ends(&ask(&shop, &["imports", "cart.py", "--direction", "in"]), "from"),
        ["tests/test_cart.py"]
    );
    assert_eq!(ask(&shop, &["imports", "shop/tax.py"])["external"], json!(["math"]));
    shop.run(&["graph", "neighbours", "Gift"])
        .says("Gift inherits Cart")
        .says("Gift contains Gift.wrap");
    shop.run(&["graph", "card", "Gift.wrap"])
        .says("def wrap(self)")
        .says("tests:\n  tests/test_cart.py::test_wrap");

    let at = json!({"archivo": "shop/cart.py", "linea": 5, "columna": 20});
    shop.tool("lsp_definicion", at.clone()).exits(0).says("shop/tax.py:3-5 rate");
    shop.tool("lsp_references", at.clone()).exits(0).says("shop/cart.py:5 return tax.rate()");
    shop.tool("lsp_hover", at).exits(0).says("The share that is owed.");
    shop.tool("outline", json!({"ruta": "shop/cart.py"}))
        .says("3-5 class Cart\n  4-5 def total(self)");
    shop.run(&["graph", "callers", "absent"]).exits(1).says("no definition");
    shop.run(&["graph", "callers", "shop/tax.py::rat"]).exits(1).says("did you mean rate?");
    shop.run(&["graph", "definition", "shop/tax.py:99:1"]).exits(1).says("has no line 99");
}

#[test]
fn namesakes_are_listed_with_hand_written_code_first() {
    let scratch = Scratch::new(&[("a/vendor/lib.py", "def load(): pass\n")]);
    (0..6).for_each(|n| scratch.write(&format!("m{n}.py"), "def load(): pass\n"));
    let subjects = ask(&scratch, &["definition", "load"])["subjects"].clone();
    assert_eq!(
        (&subjects[0], &subjects[6]),
        (&json!("m0.py::load"), &json!("a/vendor/lib.py::load"))
    );
    scratch.run(&["graph", "callers", "load"]).exits(1).says("6 definitions").says("m5.py::load");
}

#[test]
fn exports_keep_odd_names_as_text() {
    let scratch = Scratch::new(&[("a\"]<b>.py", "import b\n"), ("b.py", "x = 1\n")]);
    let export = |format| scratch.run(&["graph", "export", "--format", format]).exits(0).stdout;
    let dot = "  n0 [label=\"a\\\"]<b>.py\"];\n  n1 [label=\"b.py\"];\n  n0 -> n1 [label=\"imports\"];\n}\n";
    assert!(export("dot").ends_with(dot), "{}", export("dot"));
    let mermaid =
        "flowchart LR\n  n0[\"a#34;#93;#60;b#62;.py\"]\n  n1[\"b.py\"]\n  n0 -->|imports| n1\n";
    assert_eq!(export("mermaid"), mermaid);
}

#[test]
fn cycles_of_imports_bases_and_assignments_end() {
    let scratch = Scratch::new(&[
        (
            "a.py",
            "from b import *\nfrom b import f\nclass A(B):\n    def go(self):\n        x = x.y\n        x.z(); f(); g(); self.h()\n",
        ),
        ("b.py", "from a import *\nfrom a import f\nclass B(A): pass\n"),
    ]);
    assert_eq!(ends(&ask(&scratch, &["callees", "A.go"]), "to"), [""; 0]);
}
