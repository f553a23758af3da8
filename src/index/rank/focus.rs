//! Which kinds of file a task is after. Most tasks change source code, so the rest rank lower
//! unless the task asks for them.

use super::task::Task;

use crate::index::Role;
use crate::index::role::listed;
use crate::index::words::words;

const TESTS: &str = "test tests spec specs testcase testcases coverage prueba pruebas";
const DOCS: &str = "doc docs documentation documented readme tutorial guide manual manpage howto \
    documentación documentacion guía";
const SUPPORT: &str = "makefile dockerfile docker cmake ci workflow css stylesheet html yaml toml \
    dependency dependencies gradle maven pom autoconf";
const DATA: &str = "changelog translation translations fixture fixtures traducción";
const EXAMPLES: &str = "example examples demo sample benchmark benchmarks ejemplo ejemplos";
/// Words after which "tests" or "docs" is the thing asked for, and not merely the topic.
const REQUESTS: &str = "add write create update extend improve fix find show where which missing \
    more flaky rewrite correct clarify explain describe mention remove delete skip disable añade \
    añadir agrega agregar escribe escribir crea actualiza actualizar corrige";
const REQUEST_REACH: usize = 4;

pub struct Focus([f32; Role::ALL.len()]);

impl Focus {
    pub fn of(task: &Task) -> Self {
        let title: Vec<String> = words(task.title).map(str::to_lowercase).collect();
        let is_request = |word: &String| listed(REQUESTS, word);
        let asks_for = |topic: &str| {
            title.iter().enumerate().filter(|(_, word)| listed(topic, word)).any(|(at, _)| {
                let next = title.get(at + 1).map_or("", String::as_str);
                let is_place =
                    at > 0 && title[at.saturating_sub(2)..at].iter().any(|it| listed("in en", it));
                title[at.saturating_sub(REQUEST_REACH)..at].iter().any(is_request)
                    || listed("for of para de", next) && at < 3
                    || topic != TESTS && (at == 0 || is_place)
            })
        };
        let mut shares = Role::ALL.map(|role| match role {
            Role::Source => 1.0,
            Role::Test => 0.45,
            Role::Docs => 0.45,
            Role::Example => 0.5,
            Role::Foreign => 0.5,
            Role::Support => 0.6,
            Role::Data => 0.35,
        });
        let topics = [
            (Role::Test, TESTS),
            (Role::Docs, DOCS),
            (Role::Support, SUPPORT),
            (Role::Data, DATA),
            (Role::Example, EXAMPLES),
        ];
        let documents =
            title.first().is_some_and(|verb| listed("document documenta documentar", verb));
        for (role, topic) in topics {
            if asks_for(topic) || role == Role::Docs && documents {
                shares[role as usize] = 1.0;
                shares[Role::Source as usize] = 0.7;
            } else if task.title_says(topic) {
                shares[role as usize] += 0.15;
            }
        }
        Self(shares)
    }

    /// How much of its evidence a file of this role keeps.
    pub fn share(&self, role: Role) -> f32 {
        self.0[role as usize]
    }
}
