//! Reads `db_url`. No message here repeats it, since it may hold a password.

use std::path::{Path, PathBuf};

use crate::config::{Driver, Project};

#[cfg_attr(not(feature = "database-servers"), allow(dead_code))]
pub(super) enum Address {
    Sqlite(PathBuf),
    Postgres(String),
    Mysql(String),
}

impl Address {
    pub fn of(project: &Project) -> Result<Self, String> {
        let settings = &project.settings.database;
        let url = settings.db_url.as_deref().map(str::trim).filter(|url| !url.is_empty()).ok_or(
            "no database is set; the user can give one with --db-url, SNAPCONTEXT_DB_URL \
             or the setting db_url",
        )?;
        let Some((scheme, rest)) = url.split_once("://") else {
            return match settings.db_driver {
                // `host=… dbname=…` is PostgreSQL's other notation.
                Some(Driver::Postgresql) if url.contains("host=") => Ok(Self::Postgres(url.into())),
                Some(Driver::Postgresql) => Ok(Self::Postgres(format!("postgresql://{url}"))),
                Some(Driver::Mysql) => Ok(Self::Mysql(format!("mysql://{url}"))),
                None if url.contains(['@', '=']) => Err(UNKNOWN.into()),
                Some(Driver::Sqlite) | None => {
                    file(&project.root, url.strip_prefix("sqlite:").unwrap_or(url))
                }
            };
        };
        // SQLAlchemy adds its driver, as in `postgresql+psycopg2`.
        let driver = match scheme.split('+').next().unwrap_or_default().to_lowercase().as_str() {
            "sqlite" | "sqlite3" => Driver::Sqlite,
            "postgresql" | "postgres" => Driver::Postgresql,
            "mysql" | "mariadb" => Driver::Mysql,
            _ => return Err(UNKNOWN.into()),
        };
        match driver {
            _ if settings.db_driver.is_some_and(|named| named != driver) => {
                Err("db_driver names another kind of database than db_url; leave it out".into())
            }
            Driver::Postgresql => Ok(Self::Postgres(format!("postgresql://{rest}"))),
            Driver::Mysql => Ok(Self::Mysql(format!("mysql://{rest}"))),
            // After three slashes the path is relative for SQLAlchemy, and absolute for others.
            Driver::Sqlite => file(&project.root, rest.strip_prefix('/').unwrap_or(rest))
                .or_else(|fault| file(&project.root, rest).map_err(|_| fault)),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "SQLite",
            Self::Postgres(_) => "PostgreSQL",
            Self::Mysql(_) => "MySQL or MariaDB",
        }
    }
}

const UNKNOWN: &str = "db_url must begin with sqlite:///, postgresql:// or mysql://";

/// A mistyped name must not become a new, empty database.
fn file(root: &Path, name: &str) -> Result<Address, String> {
    let path = root.join(crate::platform::expand_home(name));
    match path.is_file() {
        true => Ok(Address::Sqlite(path)),
        false => Err(format!("there is no SQLite file {}; check db_url", path.display())),
    }
}
