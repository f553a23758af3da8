//! Flags of the database tools.

use crate::config::{Driver, Layer};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Database")]
pub struct DatabaseFlags {
    /// Let the agent read this database: sqlite:///FILE, postgresql://... or mysql://...
    #[arg(long, value_name = "URL")]
    db_url: Option<String>,
    /// The kind of database, for an address without a scheme
    #[arg(long, value_name = "DRIVER", hide = true)]
    db_driver: Option<Driver>,
}

impl DatabaseFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.set("db_url", self.db_url.as_ref());
        layer.set("db_driver", self.db_driver);
    }
}
