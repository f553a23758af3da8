//! `snapcontext plugin`

use serde_json::Value;

use super::common::{Common, block_on};
use super::reports::{PluginEntry, PluginReport};
use crate::config::{Layer, Project};
use crate::hooks::Hooks;
use crate::mcp::without_keys;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::plugins::{Plugin, Plugins, Shelf, Source, Staged, market, scaffold};
use crate::policy::Redactor;
use crate::terminal;
use crate::undo::one_line;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the plugins and what they bring (the default)
    List,
    /// Search the index, and the plugins that are built in
    Search { term: Vec<String> },
    /// Show what a plugin will be able to do, ask, and install it
    Install {
        /// A folder, a zip or tar archive, a git address (with #REVISION), owner/repo, or a name
        source: String,
        /// The plugin's folder within the source
        #[arg(long, value_name = "FOLDER")]
        path: Option<String>,
        /// Refuse an archive that has another checksum
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Fetch a plugin again from where it came, and ask if it has changed
    Update {
        name: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Delete a plugin
    #[command(alias = "uninstall")]
    Remove {
        name: String,
        /// Do not ask about one that was written here
        #[arg(long, short)]
        yes: bool,
    },
    /// Switch a plugin on
    Enable { name: String },
    /// Switch a plugin off, and keep it
    Disable { name: String },
    /// Start a plugin of your own, with one working tool
    Create {
        #[arg(default_value = "my-plugin")]
        name: String,
    },
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = &common.project(Layer::default())?;
    let plugins = Plugins::load(project);
    plugins.faults.iter().for_each(|fault| terminal::warn(fault));
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&plugins, project, common),
        Action::Search { term } => search(&term.join(" "), project, common)?,
        Action::Install { source, path, sha256, yes } => {
            let (shelf, source) =
                (open_shelf(project)?, Source { path, sha256, ..Source::typed(&source) });
            let staged = block_on(shelf.fetch(project, &source))??;
            require_free(staged.plugin.name(), &plugins)?;
            install(&shelf, staged, None, yes, common)?;
        }
        Action::Update { name, yes } => update(plugins.get(&name)?, yes, project, common)?,
        Action::Remove { name, yes } => {
            if let Some(folder) = plugins.handmade(&name).filter(|_| !yes) {
                let folder = folder.display();
                terminal::warn(&format!(
                    "{folder} was not installed from anywhere, and may be your only copy"
                ));
                require_approval(["removing", "Remove", "removed"], common)?;
            }
            open_shelf(project)?.remove(&name, plugins.get(&name))?;
            common.show(&PluginReport::Removed(&name), &format!("{name} is removed."));
        }
        Action::Enable { name } => {
            plugins.set_enabled(&name, true)?;
            common.show(&PluginReport::Enabled(&name), &format!("{name} is enabled."));
        }
        Action::Disable { name } => {
            plugins.set_enabled(&name, false)?;
            common.show(&PluginReport::Disabled(&name), &format!("{name} is disabled."));
        }
        Action::Create { name } => {
            require_free(&name, &plugins)?;
            let folder = scaffold(&open_shelf(project)?, &name)?;
            let folder = folder.to_string_lossy();
            let said = format!("Created {folder}. It is enabled; edit its plugin.json to go on.");
            common.show(&PluginReport::Created { created: &name, folder: &folder }, &said);
        }
    }
    Ok(Exit::Done)
}

fn require_free(name: &str, plugins: &Plugins) -> Result<(), Problem> {
    plugins.get(name).map_or(Ok(()), |_| {
        Err(Problem::usage(format!("a plugin named `{name}` is installed already"))
            .hint(format!("use `snapcontext plugin update {name}`, or remove it first")))
    })
}

fn list(plugins: &Plugins, project: &Project, common: &Common) {
    super::hook::warn_of_distrust(project);
    let entry = |plugin: &Plugin| {
        let state = if plugin.record.enabled { "" } else { " (disabled)" };
        format!("{}{state}\n{}", heading(plugin), indented(&abilities(plugin, without_keys)))
    };
    let text = match plugins.all.is_empty() {
        true => "No plugins. `snapcontext plugin search` shows some.".into(),
        false => plugins.all.iter().map(entry).collect::<String>(),
    };
    common.show(&PluginReport::Plugins(plugins.all.iter().map(report).collect()), &text);
}

fn search(term: &str, project: &Project, common: &Common) -> anyhow::Result<()> {
    let index = block_on(market::search(project, term))??;
    index.staleness.iter().for_each(|why| terminal::warn(why));
    if project.settings.plugins.marketplace_index.is_none() {
        terminal::notice(
            "only built-in plugins were searched; SNAPCONTEXT_MARKETPLACE_INDEX names an index",
        );
    }
    let line = |it: &market::Listing| {
        format!("{:<20} {}\n", one_line(&it.name), one_line(&it.description))
    };
    let text = match index.listings.is_empty() {
        true => "No plugin matches.".into(),
        false => index.listings.iter().map(line).collect::<String>(),
    };
    common.show(&PluginReport::Found(&index.listings), &text);
    Ok(())
}

fn update(old: &Plugin, yes: bool, project: &Project, common: &Common) -> anyhow::Result<()> {
    let name = old.name();
    let source = old.record.source.as_ref().filter(|_| !old.is_the_projects).ok_or_else(|| {
        Problem::usage(format!("`{name}` was not installed from anywhere"))
            .hint(format!("edit it in {}", old.folder.display()))
    })?;
    let shelf = open_shelf(project)?;
    let staged = block_on(shelf.fetch(project, source))??;
    if staged.plugin.name() != name {
        let message = format!("{source} now holds `{}`, not `{name}`", staged.plugin.name());
        Err(Problem::failed(message).hint("install that one, if you want it"))?;
    }
    if staged.plugin.record.pin == old.record.pin {
        common.show(&PluginReport::Unchanged(name), &format!("{name} is up to date."));
        return Ok(());
    }
    install(&shelf, staged, Some(old), yes, common)
}

fn install(
    shelf: &Shelf,
    staged: Staged,
    old: Option<&Plugin>,
    yes: bool,
    common: &Common,
) -> anyhow::Result<()> {
    let plugin = &staged.plugin;
    // What is approved is shown whole, since code can be made to look like a key.
    let in_full = |plugin: &Plugin| abilities(plugin, Value::clone);
    let (mut lines, before) = (in_full(plugin), old.map(in_full));
    for line in lines.iter_mut().filter(|line| before.as_ref().is_some_and(|it| !it.contains(line)))
    {
        line.insert_str(0, "NEW ");
    }
    let pin = plugin.record.pin.as_deref().unwrap_or_default();
    lines.push(format!("from {}, pinned to {pin}", staged.origin.escape_debug()));
    terminal::progress(format!("{}\n{}", heading(plugin), indented(&lines)).trim_end());
    if !yes {
        require_approval(["installing", "Install", "installed"], common)?;
    }
    let (name, pin) = (plugin.name().to_owned(), pin.to_owned());
    let folder = shelf.install(staged, old)?.to_string_lossy().into_owned();
    let said = format!("Installed {name} in {folder}.");
    common.show(&PluginReport::Installed { installed: &name, pin: &pin, folder: &folder }, &said);
    Ok(())
}

fn require_approval([doing, verb, done]: [&str; 3], common: &Common) -> Result<(), Problem> {
    if common.auto || terminal::Terminal::open().is_none() {
        let problem =
            Problem::failed(format!("{doing} needs your approval, and nobody can be asked"));
        return Err(problem.hint("read the above, then add --yes"));
    }
    match terminal::Terminal::confirm(&format!("{verb} it? [y]es, [n]o: ")) {
        true => Ok(()),
        false => Err(Problem::failed(format!("nothing was {done}"))),
    }
}

fn heading(plugin: &Plugin) -> String {
    let manifest = &plugin.manifest;
    let by = Some(manifest.author()).filter(|it| !it.is_empty()).map(|it| format!(" by {it}"));
    let (version, by) = (manifest.version(), by.unwrap_or_default());
    let heading = one_line(&format!("{} {version}{by}: {}", manifest.name, manifest.description));
    heading.trim_end_matches(':').into()
}

/// The manifest's words cannot pose as further lines.
fn indented(lines: &[String]) -> String {
    let line = |line: &String| format!("  {}\n", terminal::inert(line).replace('\n', "\\n"));
    lines.iter().map(line).collect()
}

/// All that it can do, a line each.
fn abilities(plugin: &Plugin, shown_of_server: fn(&Value) -> Value) -> Vec<String> {
    const UNCONFINED: &str = "runs on your machine, outside the sandbox";
    let manifest = &plugin.manifest;
    let mut lines = Vec::new();
    for tool in &manifest.tools {
        let network = if tool.has_network { " with the network" } else { "" };
        let asks = if tool.requires_permission { "asks first" } else { "unasked" };
        lines.push(format!(
            "tool {}: {} (in the sandbox{network}, {asks})",
            tool.name,
            tool.runs()
        ));
    }
    match Hooks::of_plugin(plugin) {
        Ok(Hooks { all, remarks }) => {
            let hook = |it| format!("hook {} ({UNCONFINED})", super::hook::describe(it));
            lines.extend(all.iter().map(hook).chain(remarks));
        }
        Err(problem) => lines.push(problem.message),
    }
    match plugin.mcp_servers() {
        Ok(servers) => lines.extend(servers.iter().map(|(name, server)| {
            let how = if server["command"].is_null() {
                "is sent what the model asks"
            } else {
                UNCONFINED
            };
            let server = shown_of_server(server).to_string();
            format!("MCP server {name}: {} ({how})", Redactor::default().redact(&server))
        })),
        Err(problem) => lines.push(problem.message),
    }
    let dependencies = manifest.dependencies.as_array().into_iter().flatten();
    let lists = [
        ("skills", plugin.names_in("skills")),
        ("roles", plugin.names_in("agents")),
        ("chat commands", plugin.names_in("commands")),
        ("says that it uses", manifest.permissions.clone()),
        ("needs you to install", dependencies.map(Value::to_string).collect()),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    lines.extend(lists.map(|(what, names)| format!("{what}: {}", names.join(", "))));
    lines.extend(manifest.unknown_permissions());
    let folder = format!("{}{}", plugin.folder.display(), std::path::MAIN_SEPARATOR);
    lines.iter().map(|line| line.replace(&folder, "")).collect()
}

fn report(plugin: &Plugin) -> PluginEntry<'_> {
    let Plugin { manifest, record, .. } = plugin;
    PluginEntry {
        name: &manifest.name,
        version: manifest.version(),
        description: &manifest.description,
        author: manifest.author(),
        enabled: record.enabled,
        folder: plugin.folder.to_string_lossy().into_owned(),
        source: record.source.as_ref().map(Source::to_string),
        pin: record.pin.as_deref(),
        tools: manifest.tools.iter().map(|tool| tool.name.as_str()).collect(),
        abilities: abilities(plugin, without_keys),
    }
}

fn open_shelf(project: &Project) -> anyhow::Result<Shelf> {
    Shelf::open(project, |plugin| Hooks::of_plugin(plugin).map(drop))
}
