//! `snapcontext mcp serve`, its clients' entries, and the `snipara` names.

mod http;
mod install;
mod memory;
mod official;
mod prompts;
mod queries;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::Scratch;

const TAX: &str =
    "def round_tax(amount):\n    return int(amount)\n\n\ndef tax_rate():\n    return 21\n";
const SHOP: &[(&str, &str)] = &[
    ("shop/tax.py", TAX),
    (
        "shop/billing.py",
        "from shop.tax import round_tax\n\n\ndef invoice_total(amount):\n    return amount + round_tax(amount * 0.21)\n",
    ),
    (
        "shop/api/views.py",
        "import flask\n\nfrom shop.billing import invoice_total\n\n\n@app.get('/checkout')\ndef checkout():\n    return invoice_total(10)\n",
    ),
    ("shop/banner.py", "def banner():\n    return 'Welcome'\n"),
    (
        "tests/test_billing.py",
        "from shop.billing import invoice_total\n\n\ndef test_total():\n    assert invoice_total(100) == 121\n",
    ),
    (
        "docs/refunds.md",
        "# Shop\n\nIt sells books.\n\n## Refunds\n\nA refund reaches the card within five days of checkout.\n",
    ),
    ("docs/es.md", "# Facturación\n\nLa facturación se cierra cada viernes por la tarde.\n"),
    (
        "docs/ja.md",
        "# 認証\n\nユーザー認証はトークンで行う。\n\n# 配送\n\n荷物は毎週月曜日に発送する。\n",
    ),
    ("AGENTS.md", "Run the tests before every commit.\n"),
    (
        ".snapcontext/shared/naming.md",
        "---\ntitle: Naming\ncategory: guidelines\n---\nUse whole words.\n",
    ),
    (
        ".snapcontext/templates/review.md",
        "---\ncategory: review\n---\nReview {{file}} for {{goal}}.\n",
    ),
    ("pyproject.toml", "[project]\nname = \"shop\"\ndependencies = [\"Flask>=3\", \"unlocked\"]\n"),
    ("uv.lock", "[[package]]\nname = \"flask\"\n\n[[package]]\nname = \"jinja2\"\n"),
    (".gitignore", "private.txt\n"),
];

/// A server process, which ends with the test.
struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Server {
    fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn stdio(project: &Scratch, flags: &[&str]) -> Self {
        Self::spawn(project.command(&[&["mcp", "serve"], flags].concat())).greeted()
    }

    /// With its URL and the files of its tokens.
    fn http(project: &Scratch, flags: &[&str]) -> (Self, Value) {
        let mut server = Self::spawn(
            project.command(&[&["mcp", "serve", "--json", "--http", "0"], flags].concat()),
        );
        let report = serde_json::Deserializer::from_reader(&mut server.output).into_iter().next();
        (server, report.unwrap().unwrap())
    }

    fn greeted(mut self) -> Self {
        let client = json!({"name": "tester", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(self.request("initialize", hello)["protocolVersion"], "2025-06-18");
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self
    }

    fn send(&mut self, message: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        serde_json::from_str::<Value>(&self.line()).unwrap()["result"].take()
    }

    fn attempt(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.request(
            "tools/call",
            json!({"name": format!("snipara_{tool}"), "arguments": arguments}),
        );
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.attempt(tool, arguments).unwrap()).unwrap()
    }

    #[track_caller]
    fn refuses(&mut self, tool: &str, arguments: Value, cause: &str) {
        let error = self.attempt(tool, arguments).unwrap_err();
        assert!(error.starts_with("**Error:**") && error.contains(cause), "{error}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn token(report: &Value, role: &str) -> String {
    std::fs::read_to_string(report["tokens"][role].as_str().unwrap()).unwrap().trim().into()
}
