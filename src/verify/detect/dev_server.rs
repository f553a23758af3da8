//! The command that starts a project's development server.

use std::path::Path;

use serde_json::json;

use super::manifest::{Folder, package_manager};
use super::{Suite, command_line, quote};

/// Where a web application usually lies, when it is not at the root.
const FOLDERS: [&str; 6] = ["", "frontend", "web", "client", "app", "apps/web"];
pub const WEB_DEVICE: &str = "web-server";

/// What Flutter is told. No other kind of project needs to be.
pub struct Flutter<'a> {
    pub device: &'a str,
    pub port: u16,
}

/// One shell line, run from the root.
pub fn dev_server(root: &Path, flutter: &Flutter) -> Option<Suite> {
    let in_folder = |detect: &dyn Fn(&Folder) -> Option<(&'static str, String)>| {
        FOLDERS.iter().find_map(|folder| {
            let (kind, command) = detect(&Folder { root, relative: Path::new(folder) })?;
            let suite = Suite { folder: folder.into(), kind, ecosystem: None, command };
            Some(Suite { command: command_line(std::slice::from_ref(&suite)), ..suite })
        })
    };
    // Port 0 lets the system choose, and the server says which it got.
    let files = ("static", "python3 -u -m http.server --bind 127.0.0.1 0");
    in_folder(&|folder| by_manifest(folder, flutter))
        .or_else(|| in_folder(&|it| it.has("index.html").then(|| (files.0, files.1.into()))))
}

fn by_manifest(
    folder: &Folder,
    Flutter { device, port }: &Flutter,
) -> Option<(&'static str, String)> {
    if folder.text("pubspec.yaml").contains("flutter") {
        // The sandbox and the browser cannot reach the CDN that Flutter would load its engine from.
        let web = format!(" --web-port {port} --no-web-resources-cdn");
        let web = if *device == WEB_DEVICE { &web } else { "" };
        return Some(("Flutter", format!("flutter run -d {}{web}", quote(device))));
    }
    if folder.has("manage.py") {
        let mut environments = [".venv/bin/python", "venv/bin/python"].into_iter();
        let python = environments.find_map(|it| folder.find_upwards(it));
        return Some(("Django", python.unwrap_or("python3".into()) + " manage.py runserver"));
    }
    let frameworks = [
        ("bin/rails", "Rails", "bin/rails server"),
        ("artisan", "Laravel", "php artisan serve"),
        ("hugo.toml", "Hugo", "hugo server"),
    ];
    if let Some((_, kind, command)) = frameworks.into_iter().find(|it| folder.has(it.0)) {
        return Some((kind, command.into()));
    }
    if folder.text("mix.exs").contains(":phoenix") {
        return Some(("Phoenix", "mix phx.server".into()));
    }
    // One that is broken is left to the package manager, which says what is wrong with it.
    let broken = |_| json!({"scripts": {"dev": ""}});
    let text = folder.has("package.json").then(|| folder.text("package.json"))?;
    let manifest = serde_json::from_str(&text).unwrap_or_else(broken);
    let script =
        ["dev", "start", "serve"].into_iter().find(|it| manifest["scripts"][it].is_string())?;
    Some(("JavaScript", format!("{} run {script}", package_manager(folder, &manifest))))
}
