//! `snapcontext config`

use serde_json::Map;

use super::Common;
use super::flags::{Flags, ForConfig};
use super::reports::{Settings, SettingsReport};
use crate::config::{self, DatabaseSettings};
use crate::platform::stop::Exit;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Print the JSON Schema of config.json instead
    #[arg(long, conflicts_with = "markdown")]
    schema: bool,
    /// Print the reference of every setting instead, in Markdown
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    flags: Flags<ForConfig>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    if args.schema {
        let schema = config::json_schema();
        common.show(&schema, &format!("{schema:#}"));
    } else if args.markdown {
        let page = config::markdown();
        common.show(&SettingsReport::Markdown(&page), &page);
    } else {
        show_values(&args, common)?;
    }
    Ok(Exit::Done)
}

fn show_values(args: &Args, common: &Common) -> anyhow::Result<()> {
    let mut rows = common.project(args.flags.layer())?.sources();
    for (_, value, _) in rows.iter_mut().filter(|(key, ..)| key == "api_keys") {
        let keys = value.as_object_mut().into_iter().flat_map(Map::values_mut);
        keys.for_each(|key| *key = "(set)".into());
    }
    for (_, value, _) in rows.iter_mut().filter(|(key, ..)| key == "headers") {
        let providers = value.as_object_mut().into_iter().flat_map(Map::values_mut);
        let values = providers.filter_map(|it| it.as_object_mut()).flat_map(Map::values_mut);
        values.for_each(|value| *value = "(set)".into());
    }
    for (_, value, _) in rows.iter_mut().filter(|(key, ..)| key == "db_url") {
        *value = value.as_str().map(DatabaseSettings::without_password).into();
    }
    if common.json {
        let mut settings = Settings::default();
        for (key, value, source) in rows {
            settings.add(&key, value, &source);
        }
        terminal::print_json(&SettingsReport::Values(settings));
    } else {
        for (key, value, source) in rows {
            terminal::print(&format!("{key} = {value}  ({source})"));
        }
    }
    Ok(())
}
