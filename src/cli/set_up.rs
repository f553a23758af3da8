//! What `doctor` says of the instructions, skills, commands and roles that the user has brought.

use std::sync::{Arc, Mutex};

use super::doctor::Check;
use crate::agent::Instructions;
use crate::chat;
use crate::config::Project;
use crate::plan::team::Roles;
use crate::platform::locked::Locked;
use crate::session::{Attendance, Caller, Session};

pub(super) fn checks(project: &Project) -> Vec<Check> {
    let notices = Arc::new(Mutex::new(Vec::new()));
    let heard = notices.clone();
    let notice = Arc::new(move |message: String| heard.locked().push(message));
    // Other checks say why no session can be opened.
    let Ok(session) =
        Session::open(project.clone(), "", Caller::Person, Attendance::Nobody, notice)
    else {
        return Vec::new();
    };
    let roles = Roles::load(project);
    let loaded: [(&str, Vec<String>); 4] = [
        ("instructions", Instructions::load(&session, std::iter::empty()).paths),
        ("skills", session.skills().usable().map(|skill| skill.name.clone()).collect()),
        ("commands", chat::own_commands(&session).keys().map(|name| format!("/{name}")).collect()),
        ("roles", roles.all().filter(|it| it.file.is_some()).map(|it| it.name.clone()).collect()),
    ];
    let loaded = loaded.into_iter().filter(|(_, names)| !names.is_empty());
    let unused = std::mem::take(&mut *notices.locked()).into_iter().chain(roles.faults);
    let unused =
        unused.map(|why| Check::warning("set-up", why, "mend or remove it, if it matters"));
    loaded.map(|(kind, names)| Check::ok(kind, names.join(", "))).chain(unused).collect()
}
