//! Describes the tables. Each query yields a table, a column or else nothing, and a detail.
//!
//! The name that the model asks for is compared here, and never enters the SQL.

use std::collections::BTreeMap;

use super::Statement;
use super::address::Address;
use crate::config::nearest;

const MOST_ROWS: usize = 200_000;

const SQLITE: &str = "
WITH t AS (SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')
           AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\')
SELECT t.name, trim(c.name || ' ' || c.type),
       iif(c.pk, ' PRIMARY KEY', '') || iif(c.\"notnull\", ' NOT NULL', '')
       || coalesce(' DEFAULT ' || c.dflt_value, '')
FROM t, pragma_table_xinfo(t.name) c
UNION ALL
SELECT t.name, NULL, 'FOREIGN KEY (' || k.\"from\" || ') REFERENCES ' || k.\"table\"
       || coalesce('(' || k.\"to\" || ')', '')
FROM t, pragma_foreign_key_list(t.name) k
UNION ALL
SELECT t.name, NULL, iif(i.\"unique\", 'UNIQUE ', '') || 'INDEX ' || i.name || ' ('
       || (SELECT group_concat(coalesce(name, 'expression'), ', ') FROM pragma_index_info(i.name))
       || ')'
FROM t, pragma_index_list(t.name) i WHERE i.origin <> 'pk'";

const POSTGRES: &str = "
WITH t AS (SELECT c.oid, c.oid::regclass::text AS name
           FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
           WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
           AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_')
SELECT t.name, quote_ident(a.attname) || ' ' || format_type(a.atttypid, a.atttypmod),
       CASE WHEN a.attnotnull THEN ' NOT NULL' ELSE '' END
       || coalesce(' DEFAULT ' || pg_get_expr(d.adbin, d.adrelid), ''), a.attnum
FROM t JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_attrdef d ON d.adrelid = t.oid AND d.adnum = a.attnum
UNION ALL
SELECT t.name, NULL, pg_get_constraintdef(k.oid), 0
FROM t JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype <> 'n'
UNION ALL
SELECT t.name, NULL, pg_get_indexdef(i.indexrelid), 0
FROM t JOIN pg_index i ON i.indrelid = t.oid AND NOT i.indisprimary
ORDER BY 4, 3";

const MYSQL: &str = "
SELECT IF(DATABASE() IS NULL, CONCAT(db, '.', name), name), col, detail FROM (
  SELECT table_schema AS db, table_name AS name, CONCAT(column_name, ' ', column_type) AS col,
         CONCAT(IF(is_nullable = 'NO', ' NOT NULL', ''),
                COALESCE(CONCAT(' DEFAULT ', NULLIF(column_default, 'NULL')), ''),
                IF(extra = '', '', CONCAT(' ', extra))) AS detail, ordinal_position AS place
  FROM information_schema.columns WHERE DATABASE() IS NULL OR table_schema = DATABASE()
  UNION ALL
  SELECT table_schema, table_name, NULL,
         CONCAT(IF(index_name = 'PRIMARY', 'PRIMARY KEY',
                   CONCAT(IF(non_unique, 'INDEX ', 'UNIQUE INDEX '), index_name)),
                ' (', GROUP_CONCAT(column_name ORDER BY seq_in_index SEPARATOR ', '), ')'), 0
  FROM information_schema.statistics WHERE DATABASE() IS NULL OR table_schema = DATABASE()
  GROUP BY table_schema, table_name, index_name, non_unique
  UNION ALL
  SELECT table_schema, table_name, NULL,
         CONCAT('FOREIGN KEY (', column_name, ') REFERENCES ', referenced_table_name,
                '(', referenced_column_name, ')'), 0
  FROM information_schema.key_column_usage
  WHERE referenced_table_name IS NOT NULL AND (DATABASE() IS NULL OR table_schema = DATABASE())
) AS parts
WHERE db = DATABASE() OR db NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
ORDER BY place";

#[derive(Default)]
struct Shape<'a> {
    /// Each with its detail.
    columns: Vec<(&'a str, &'a str)>,
    keys: Vec<&'a str>,
}

pub(super) fn query(address: &Address) -> &'static str {
    match address {
        Address::Sqlite(_) => SQLITE,
        Address::Postgres(_) => POSTGRES,
        Address::Mysql(_) => MYSQL,
    }
}

/// All tables in brief, or `wanted` in full.
pub(super) async fn describe(
    address: &Address,
    limits: Statement,
    wanted: &str,
) -> Result<String, String> {
    let room = limits.most_bytes;
    let sql = query(address).into();
    let found = Statement { sql, most_rows: MOST_ROWS, most_bytes: usize::MAX, ..limits }
        .run(address)
        .await?;
    let mut tables = BTreeMap::<&str, Shape<'_>>::new();
    for row in &found.rows {
        let [Some(table), column, Some(detail), ..] = &row[..] else { continue };
        let shape = tables.entry(table).or_default();
        match column {
            Some(column) => shape.columns.push((column, detail)),
            None => shape.keys.push(detail),
        }
    }
    if wanted.is_empty() {
        let cut = if found.is_cut { "; only the first 200,000 columns were read" } else { "" };
        let heading = format!("{}, with {} tables and views{cut}", address.kind(), tables.len());
        return Ok(overview(&heading, &tables, room));
    }
    let bare =
        |name: &str| name.replace(['"', '`'], "").trim_start_matches("public.").to_lowercase();
    let loosely = || tables.iter().find(|(name, _)| bare(name) == bare(wanted));
    let (name, shape) =
        tables.get_key_value(wanted).or_else(loosely).ok_or_else(|| {
            match nearest(wanted, tables.keys().copied()) {
                Some(meant) => format!("there is no table `{wanted}`; did you mean `{meant}`?"),
                None => format!("there is no table `{wanted}`; leave `table` out to list them"),
            }
        })?;
    let columns = shape.columns.iter().map(|(column, detail)| format!("\n  {column}{detail}"));
    let lines = columns.chain(shape.keys.iter().map(|key| format!("\n  {key}")));
    Ok(format!("{name}{}", lines.collect::<String>()))
}

fn overview(heading: &str, tables: &BTreeMap<&str, Shape<'_>>, room: usize) -> String {
    let line = |(name, shape): (&&str, &Shape<'_>)| {
        let columns: Vec<&str> = shape.columns.iter().map(|(column, _)| *column).collect();
        format!("\n{name}({})", columns.join(", "))
    };
    let lines: String = tables.iter().map(line).collect();
    if lines.len() <= room {
        return format!("{heading}{lines}");
    }
    let names: Vec<&str> = tables.keys().copied().collect();
    format!("{heading}. Name a table to see its columns.\n{}", names.join(", "))
}
