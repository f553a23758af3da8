use snapcontext::testing::config::DatabaseSettings;

use super::*;
use crate::support::model::{Dialect, ModelServer, Turn};

const URL: &str = "sqlite:///shop.db";
const COUNTING: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

fn stocked() -> Scratch {
    let project = with_database(URL);
    query(&project, "SELECT 1").exits(1).says("there is no SQLite file");
    project.write("shop.db", "");
    stock(&project);
    project
}

#[test]
fn sqlite_is_read_within_limits_and_no_hidden_write_changes_it() {
    let project = stocked();
    assert_reads(&project);
    let before = fs::read(project.root.join("shop.db")).unwrap();
    let hidden = [
        "WITH x AS (SELECT 1) DELETE FROM items RETURNING *",
        "PRAGMA user_version = 7",
        "PRAGMA query_only = 0; DELETE FROM items",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'copy.db' AS other",
    ];
    assert_no_change(&project, &hidden);
    assert!(fs::read(project.root.join("shop.db")).unwrap() == before);
    assert!(!project.root.join("copy.db").exists());
    query(&project, "PRAGMA table_info(shops)").exits(0).says("VARCHAR(20)");
    query(&project, "SELECT x'00ff', '', 1.0").exits(0).says("x'00ff' | '' | 1.0");
    let (endless, slow) =
        (format!("{COUNTING} SELECT i FROM n"), format!("{COUNTING} SELECT max(i) FROM n"));
    assert_limits(&project, URL, &endless, &slow);
}

#[test]
fn a_write_to_the_projects_file_is_undone_and_a_read_only_run_refuses_it() {
    let project = stocked();
    let delete = json!({"query": "DELETE FROM items"}).to_string();
    project.run(&["tool", "db_execute", &delete, "--read-only"]).exits(1).says("read-only");
    project.run(&["tool", "db_execute", &delete]).exits(0).says("1 row changed");
    project.run(&["revert", "--auto"]).exits(0);
    query(&project, "SELECT * FROM items").says("(1 row)");
}

#[test]
fn the_flag_offers_the_tools_and_an_untrusted_project_cannot() {
    let project = stocked();
    project.configure(json!({"candidates": 0}));
    project.write(".snapcontext/config.json", json!({"db_url": URL}).to_string());
    query(&project, "SELECT 1").exits(1).says("no database is set");
    let ask = Turn::call("db_query", json!({"consulta": "SELECT name FROM shops"}));
    let model = ModelServer::start(Dialect::Chat, vec![ask, Turn::text("Two.")]);
    let url = format!("sqlite:///{}", project.root.join("shop.db").display());
    project
        .with_env(model.env())
        .run(&["--auto", "--db-url", &url, "--db-driver", "sqlite", "how many"])
        .exits(0);
    assert!(model.requests()[0]["tools"].to_string().contains("db_schema"));
    assert!(model.requests()[1].to_string().contains("café"));
}

#[test]
fn a_password_is_shown_nowhere() {
    for url in [
        "postgresql://me:tiger@127.0.0.1:0/shop",
        "mysql://me:tiger@127.0.0.1:0/shop",
        "oracle://me:tiger@127.0.0.1:0/shop",
        "postgresql://127.0.0.1:0/shop?user=me&password=tiger",
    ] {
        let project = with_database(url);
        project.write("notes.txt", format!("DATABASE_URL={url}\n"));
        project.write(".snapcontext/config.json", json!({"db_url": url}).to_string());
        query(&project, "SELECT 1").exits(1).says("db_url").never_says("tiger");
        project.tool("read_file", json!({"path": "notes.txt"})).exits(0).never_says("tiger");
        for command in ["config", "doctor", "trust"] {
            project.run(&[command]).says("db_url").never_says("tiger");
        }
    }
}

#[test]
fn any_password_in_an_address_is_hidden() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let parts = [":", "@", "/", "?", "é", "%", "#", "&", "://"];
        let mut noise = || (0..3).filter_map(|_| random.choice(parts)).collect::<String>();
        let url = format!("mysql://me:{}tiger{}@host/shop", noise(), noise());
        assert_eq!(DatabaseSettings::without_password(&url), "mysql://me:***@host/shop");
        let settings = DatabaseSettings { db_url: Some(url), ..Default::default() };
        assert!(settings.secret_values().iter().all(|value| value.contains("tiger")));
    }
}
