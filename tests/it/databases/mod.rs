//! The database tools, on SQLite and on scratch instances of real servers.

mod mariadb;
mod postgres;
mod sqlite;

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{Ran, Scratch};

const PASSWORD: &str = "decoy%40pass";
const NOBODY: u32 = 65534;

fn with_database(url: &str) -> Scratch {
    let project = Scratch::new(&[]);
    project.configure(json!({"db_url": url, "db_timeout": 20}));
    project
}

fn query(project: &Scratch, sql: &str) -> Ran {
    project.tool("db_query", json!({"query": sql}))
}

fn execute(project: &Scratch, sql: &str) -> Ran {
    project.tool("db_execute", json!({"query": sql}))
}

/// Makes the tables that every kind is tried on, and allows `db_execute` from then on.
fn stock(project: &Scratch) {
    let first = "CREATE TABLE shops (id INTEGER PRIMARY KEY, name VARCHAR(20) NOT NULL)";
    execute(project, first).exits(1).says("needs approval");
    project.run(&["permissions", "allow", "db_execute"]).exits(0);
    execute(project, first).exits(0);
    let items =
        "CREATE TABLE items (shop INTEGER, note TEXT, FOREIGN KEY (shop) REFERENCES shops(id))";
    execute(project, items).exits(0);
    execute(project, "CREATE INDEX by_shop ON items (shop)").exits(0);
    execute(project, "INSERT INTO shops VALUES (1, 'café'), (2, 'a|b')")
        .exits(0)
        .says("2 rows changed");
    execute(project, "INSERT INTO items VALUES (1, NULL)").exits(0);
}

fn assert_reads(project: &Scratch) {
    let shops = query(project, "SELECT * FROM shops ORDER BY id;").exits(0);
    assert_eq!(shops.stdout, "id | name\n1 | café\n2 | a\\|b\n(2 rows)\n");
    query(project, "SELECT note FROM items").exits(0).says("note\nNULL\n(1 row)");
    query(project, "SELECT nothing_such FROM items").exits(1).says("nothing_such");
    query(project, "EXPLAIN SELECT * FROM shops").exits(0);
    project.tool("db_schema", json!({})).exits(0).says("2 tables").says("\nitems(shop ");
    let items = project.tool("db_schema", json!({"table": "items"})).exits(0);
    items.says("FOREIGN KEY (shop) REFERENCES shops(id)").says("INDEX by_shop");
    project
        .tool("db_schema", json!({"table": "SHOPS"}))
        .exits(0)
        .says("PRIMARY KEY")
        .says("NOT NULL");
    project.tool("db_schema", json!({"table": "shop"})).exits(1).says("did you mean `shops`");
    project.run(&["doctor"]).says("ok   database").never_says("decoy");
}

/// Each statement fails, and the tables stay as `stock` made them.
fn assert_no_change(project: &Scratch, statements: &[&str]) {
    let common = [
        "DELETE FROM items",
        "SELECT 1; DELETE FROM items",
        "COMMIT; DELETE FROM items",
        "DROP TABLE items",
    ];
    for sql in common.iter().chain(statements) {
        let ran = query(project, sql);
        assert_eq!(ran.code, Some(1), "{sql}: {}", ran.all());
        assert_eq!(
            query(project, "SELECT count(*) AS n FROM items").stdout,
            "n\n1\n(1 row)\n",
            "{sql}"
        );
    }
    project.tool("db_schema", json!({})).says("2 tables");
}

/// `endless` yields rows for minutes, and `slow` takes as long to yield any.
fn assert_limits(project: &Scratch, url: &str, endless: &str, slow: &str) {
    query(project, endless).exits(0).says("truncated: the first 200 rows");
    let long = query(project, &format!("SELECT '{}' AS a", "é".repeat(900))).exits(0);
    assert_eq!(long.stdout, format!("a\n{}…\n(1 row)\n", "é".repeat(500)));
    project.configure(json!({"db_url": url, "db_timeout": 2}));
    query(project, slow).exits(1).says("time limit of 2 s");
}

/// A server of this test's own. Root runs it as nobody.
struct Instance {
    folder: tempfile::TempDir,
    port: u16,
    server: Option<Child>,
}

impl Instance {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { folder, port, server: None }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("HOME", self.folder.path()).stdin(Stdio::null());
        // SAFETY: it only reads an id.
        if unsafe { libc::geteuid() } == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn prepare(&self, program: &str, arguments: &[&str]) {
        Ran::from(self.command(program).args(arguments).output().unwrap()).exits(0);
    }

    /// Returns a project that reaches the server at `url`.
    fn start(&mut self, program: &str, arguments: &[&str], url: &str) -> Scratch {
        let log = fs::File::create(self.path("log")).unwrap();
        let mut command = self.command(program);
        self.server =
            Some(command.args(arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap());
        let (project, deadline) = (with_database(url), Instant::now() + Duration::from_secs(90));
        loop {
            let ran = query(&project, "SELECT 1");
            if ran.code == Some(0) {
                return project;
            }
            assert!(
                Instant::now() < deadline,
                "{}{:?}",
                ran.all(),
                fs::read_to_string(self.path("log"))
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    fn lacks(&self, name: &str) -> bool {
        !Path::new(&self.path(name)).exists()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(mut server) = self.server.take() {
            // SAFETY: the process is ours, and has not been waited for.
            unsafe { libc::kill(server.id() as i32, libc::SIGQUIT) };
            let _ = server.wait();
        }
    }
}
