use super::*;

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_is_read_within_limits_and_no_hidden_write_changes_it() {
    let mut instance = Instance::new();
    let data = format!("--datadir={}", instance.path("data"));
    let small =
        ["--no-defaults", &data, "--innodb-log-file-size=4M", "--innodb-flush-method=nosync"];
    instance.prepare("mariadb-install-db", &[&small[..], &["--skip-test-db"]].concat());
    let first = "CREATE DATABASE shop CHARACTER SET utf8mb4;\n\
                 GRANT ALL ON *.* TO owner@'%' IDENTIFIED BY 'decoy@pass';\n";
    fs::write(instance.path("first.sql"), first).unwrap();
    let options = [
        &format!("--port={}", instance.port),
        &format!("--socket={}", instance.path("socket")),
        &format!("--init-file={}", instance.path("first.sql")),
        "--bind-address=127.0.0.1",
    ];
    let url = format!("mysql://owner:{PASSWORD}@127.0.0.1:{}/shop", instance.port);
    let project = instance.start("/usr/sbin/mariadbd", &[small, options].concat(), &url);
    stock(&project);
    assert_reads(&project);
    for sql in ["SHOW TABLES", "DESCRIBE items", "SHOW CREATE TABLE items", "SHOW INDEX FROM items"]
    {
        query(&project, sql).exits(0).says("shop");
    }

    let lift = "COMMIT; SET SESSION TRANSACTION READ WRITE; DELETE FROM items; COMMIT;";
    for routine in [
        "FUNCTION sweep() RETURNS INT BEGIN DELETE FROM items; RETURN 1; END",
        "FUNCTION insist() RETURNS INT BEGIN SET tx_read_only = 0; DELETE FROM items; RETURN 1; END",
        &format!("PROCEDURE lift() BEGIN {lift} SELECT 1; END"),
    ] {
        execute(&project, &format!("CREATE {routine}")).exits(0);
    }
    query(&project, "SELECT sweep()").says("READ ONLY transaction");
    let hidden = [
        "WITH swept AS (SELECT sweep()) SELECT * FROM swept",
        "SELECT sweep()",
        "SELECT insist()",
        "CALL lift()",
        "EXECUTE IMMEDIATE 'CALL lift()'",
        &format!("BEGIN NOT ATOMIC {lift} END"),
        "SET STATEMENT tx_read_only = 0 FOR DELETE FROM items RETURNING shop",
        "SET STATEMENT tx_read_only = 0 FOR TRUNCATE items",
        "SELECT 1 /*! ; DELETE FROM items */",
        "ANALYZE DELETE FROM items",
        &format!("SELECT * FROM items INTO OUTFILE '{}'", instance.path("copied")),
    ];
    assert_no_change(&project, &hidden);
    // This engine has no rollback to fall back on.
    execute(&project, "CREATE OR REPLACE TABLE items ENGINE = MyISAM SELECT 1 AS shop").exits(0);
    assert_no_change(&project, &hidden);
    assert!(instance.lacks("copied"));

    let wrong = url.replace("pass", "wrong");
    project
        .run(&["tool", "db_schema", "--db-url", &wrong])
        .says("Access denied")
        .never_says("decoy");
    let slow = "SELECT max(md5(seq)) FROM seq_1_to_9000000000";
    assert_limits(&project, &url, "SELECT seq FROM seq_1_to_9000000000", slow);
}
