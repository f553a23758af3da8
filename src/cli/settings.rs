//! `snapcontext config`

use serde_json::{Map, Value, json};

use super::Common;
use super::flags::RunFlags;
use crate::config::DatabaseSettings;
use crate::platform::stop::Exit;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let mut rows = common.project(args.flags.layer())?.sources();
    for (_, value, _) in rows.iter_mut().filter(|(key, ..)| key == "api_keys") {
        let keys = value.as_object_mut().into_iter().flat_map(Map::values_mut);
        keys.for_each(|key| *key = "(set)".into());
    }
    for (_, value, _) in rows.iter_mut().filter(|(key, ..)| key == "db_url") {
        *value = value.as_str().map(DatabaseSettings::without_password).into();
    }
    if common.json {
        let entry = |(key, value, source)| (key, json!({"value": value, "source": source}));
        terminal::print_json(&Value::Object(rows.into_iter().map(entry).collect()));
    } else {
        for (key, value, source) in rows {
            terminal::print(&format!("{key} = {value}  ({source})"));
        }
    }
    Ok(Exit::Done)
}
