//! Describes every setting: to editors as a JSON Schema, and to people as `docs/settings.md`.

use serde_json::Value;

use super::{Setting, Settings, declared};

const INTRODUCTION: &str = "\
# Settings

<!-- Written by `snapcontext config --markdown`. Edit the declarations in src/config. -->

```json
{\"$schema\": \"./schema.json\", \"test_command\": \"make unit\", \"max_steps\": 50}
```

Keys go in [`config.json`](configuration.md). `snapcontext config --schema > schema.json` writes
their JSON Schema, so that an editor can complete and check them.

A flag beats a variable, which beats a file. A command takes only the flags that it uses. A project
may set the keys marked † before you [trust](permissions.md#trust) it. A blank default is off or
empty. [Providers](models.md), the [server](server.md) and the [gateways](gateways.md) have keys and
variables of their own.
";

pub fn json_schema() -> Value {
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Settings>()
        .to_value()
}

pub fn markdown() -> String {
    let mut page = INTRODUCTION.to_owned();
    for group in declared().chunk_by(|one, next| one.topic == next.topic) {
        page += &format!("\n## {}\n\n", group[0].topic.heading());
        page += "| Key | Flag, variable | Default | Meaning |\n|---|---|---|---|\n";
        page.extend(group.iter().map(row));
    }
    page
}

fn row(setting: &Setting) -> String {
    let key = match setting.parent {
        Some(parent) => format!("{parent}.{}", setting.key),
        None => setting.key.to_owned(),
    };
    let mark = if setting.is_harmless { "†" } else { "" };
    let args = || setting.flags.iter().map(|flag| &flag.arg);
    let flags = args().filter_map(|arg| Some(format!("`--{}`", arg.get_long()?)));
    let names: Vec<_> = flags.chain(setting.variable.map(|name| format!("`{name}`"))).collect();
    let default = setting.default_in_words().unwrap_or_default();
    let mut meaning = setting.description.trim_end_matches('.').to_owned();
    let choices = args().flat_map(clap::Arg::get_possible_values);
    let choices: Vec<_> = choices.map(|choice| format!("`{}`", choice.get_name())).collect();
    if !choices.is_empty() {
        meaning += &format!(": {}", choices.join(", "));
    }
    format!("| `{key}`{mark} | {} | {default} | {meaning} |\n", names.join(", "))
}
