use super::*;

const PROGRAMS: &str = "/usr/lib/postgresql/15/bin";

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_is_read_within_limits_and_no_hidden_write_changes_it() {
    let mut instance = Instance::new();
    fs::write(instance.path("password"), "decoy@pass").unwrap();
    let initdb = [
        "-D",
        "data",
        "-U",
        "owner",
        "-A",
        "scram-sha-256",
        "--pwfile=password",
        "-N",
        "-E",
        "UTF8",
        "--no-locale",
    ];
    instance.prepare(&format!("{PROGRAMS}/initdb"), &initdb);
    let certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=scratch -keyout data/server.key -out data/server.crt \
                       -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    instance.prepare("openssl", &Vec::from_iter(certificate.split_whitespace()));
    let (port, folder) = (instance.port.to_string(), instance.path(""));
    let url = format!("postgresql://owner:{PASSWORD}@127.0.0.1:{port}/postgres");
    let options = ["-D", "data", "-p", &port, "-k", &folder, "-h", "127.0.0.1", "-F", "-l"];
    let project = instance.start(&format!("{PROGRAMS}/postgres"), &options, &url);
    stock(&project);
    assert_reads(&project);
    query(&project, "SHOW server_version").exits(0).says("15.");
    query(&project, "SELECT 1.50::numeric, '{\"a\": 1}'::jsonb, ARRAY[1, 2]")
        .says("1.50 | {\"a\": 1} | {1,2}");

    let function = |name: &str, first: &str| {
        let body = format!("BEGIN {first} DELETE FROM items; RETURN 1; END");
        execute(
            &project,
            &format!("CREATE FUNCTION {name}() RETURNS int LANGUAGE plpgsql AS $${body}$$"),
        )
        .exits(0);
    };
    function("sweep", "");
    function("insist", "SET transaction_read_only = off;");
    execute(&project, "CREATE SEQUENCE tickets").exits(0);
    query(&project, "SELECT sweep()").says("read-only transaction");
    let hidden = [
        "WITH gone AS (DELETE FROM items RETURNING *) SELECT * FROM gone",
        "SELECT sweep()",
        "SELECT insist()",
        "SELECT set_config('transaction_read_only', 'off', false), sweep()",
        "SELECT nextval('tickets')",
        "EXPLAIN ANALYZE DELETE FROM items",
        "SELECT * INTO copied FROM items",
        "DO $$BEGIN COMMIT; DELETE FROM items; END$$",
        &format!("COPY items TO '{}'", instance.path("copied")),
    ];
    assert_no_change(&project, &hidden);
    assert!(instance.lacks("copied"));
    // PostgreSQL 15 lets these through a read-only transaction, so only the rollback undoes them.
    query(&project, "EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1");
    query(&project, "SELECT lo_create(0)");
    project.tool("db_schema", json!({})).says("2 tables");
    query(&project, "SELECT oid FROM pg_largeobject_metadata").says("(0 rows)");

    let is_encrypted = |url: String| {
        let sql = json!({"query": "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"});
        project.run(&["tool", "db_query", &sql.to_string(), "--db-url", &url])
    };
    is_encrypted(url.clone()).says("ssl\nt\n");
    is_encrypted(format!("{url}?sslmode=disable")).says("ssl\nf\n");
    is_encrypted(format!("{url}?sslmode=verify-full")).exits(1).says("certificate");
    is_encrypted(format!("{url}?sslmode=verify-full&sslrootcert={folder}data/server.crt"))
        .says("ssl\nt\n");
    is_encrypted(url.replace("pass", "wrong")).says("authentication failed").never_says("decoy");
    assert_limits(&project, &url, "SELECT generate_series(1, 9000000000)", "SELECT pg_sleep(300)");
}
